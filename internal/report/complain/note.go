package complain

import (
	"errors"
	"net/netip"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Note is an e-mail, ready to send.
type Note struct {
	To      string `json:"to"`
	Subject string `json:"subject"`
	Body    string `json:"body"`
}

func (n Note) String() string { return "To: " + n.To + "\nSubject: " + n.Subject + "\n\n" + n.Body }

// Draft writes the note.
func Draft(netip.Addr, Contact, []*ledger.Refusal, []*ledger.Ban) (Note, error) {
	return Note{}, errors.ErrUnsupported
}
