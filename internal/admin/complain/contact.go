package complain

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Contact is who takes complaints about an address. Each field is one printable line.
type Contact struct {
	Email   string
	Network string // the registry's name for the address's range
}

const (
	maxName  = 100
	maxEmail = 254
)

// object is the part of RFC 9083's networks and entities that leads to a contact.
type object struct {
	Name, Handle string
	Roles        []string
	Entities     []object
	// VCardArray is a jCard (RFC 7095): ["vcard", [[name, parameters, type, value], ...]].
	VCardArray [2][][4]any
}

// parseContact goes level by level, as the entity nearest the network is the one most directly in charge.
func parseContact(body []byte) (Contact, error) {
	var network object
	// A member of the wrong type, as the word "vcard" is here, is left out.
	var wrongType *json.UnmarshalTypeError
	if err := json.Unmarshal(body, &network); err != nil && (!errors.As(err, &wrongType) || wrongType.Field == "") {
		return Contact{}, fmt.Errorf("the answer is not RDAP: %w", err)
	}
	contact := Contact{Network: oneLine(cmp.Or(network.Name, network.Handle))}
	for queue := network.Entities; len(queue) > 0; queue = append(queue[1:], queue[0].Entities...) {
		isAbuse := slices.ContainsFunc(queue[0].Roles, func(role string) bool { return strings.EqualFold(role, "abuse") })
		if email := queue[0].email(); isAbuse && email != "" {
			contact.Email = email
			return contact, nil
		}
	}
	return contact, ErrNoContact
}

// email chooses among an entity's addresses. RIPE marks the right one with a type, and APNIC with a preference.
func (o object) email() string {
	var typed, preferred, named, first string
	for _, property := range o.VCardArray[1] {
		if !strings.EqualFold(fmt.Sprint(property[0]), "email") {
			continue
		}
		parameters, _ := property[1].(map[string]any)
		switch address := mailbox(fmt.Sprint(property[3])); {
		case strings.Contains(fmt.Sprint(parameters["type"]), "abuse"):
			typed = cmp.Or(typed, address)
		case fmt.Sprint(parameters["pref"]) == "1":
			preferred = cmp.Or(preferred, address)
		case strings.Contains(strings.ToLower(address), "abuse"):
			named = cmp.Or(named, address)
		default:
			first = cmp.Or(first, address)
		}
	}
	return cmp.Or(typed, preferred, named, first)
}

// mailbox returns s if it is one bare e-mail address in printable ASCII, and otherwise nothing.
func mailbox(s string) string {
	s = strings.TrimPrefix(strings.TrimSpace(s), "mailto:")
	if len(s) > maxEmail || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ""
	}
	if parsed, err := mail.ParseAddress(s); err != nil || parsed.Address != s {
		return ""
	}
	return s
}

func oneLine(s string) string {
	return text.Clip(text.Printable(strings.Join(strings.Fields(s), " ")), maxName)
}
