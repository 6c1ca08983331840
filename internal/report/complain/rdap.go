// Package complain drafts a note to the network that a misbehaving bot came from.
package complain

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
)

// DefaultServer redirects each query to the registry that holds the address.
const DefaultServer = "https://rdap.org"

// Contact is who takes complaints about an address.
type Contact struct {
	Email   string `json:"email,omitempty"`
	Name    string `json:"name,omitempty"`
	Network string `json:"network,omitempty"`
}

// FindContact asks an RDAP server for an address's abuse contact.
func FindContact(context.Context, *http.Client, string, netip.Addr) (Contact, error) {
	return Contact{}, errors.ErrUnsupported
}
