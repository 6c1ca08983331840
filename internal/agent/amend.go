package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Amendment is the owner's crawler block. With a built-in bot's name, in any letter
// case, it adds to that entry. With any other name it makes a new one.
type Amendment struct {
	// Its name in robots.txt, logs and reports.
	Name string `json:"name"`

	// The words that name it in a User-Agent, which win over the built-in ones. Default: the name.
	Tokens []string `json:"tokens,omitempty"`

	// What it is for. Default: the built-in bot's purpose, or other.
	Purpose Purpose `json:"purpose,omitempty"`

	// Domains under which its reverse DNS names lie.
	DNS []string `json:"dns,omitempty"`

	// Its addresses or CIDR ranges.
	Addresses []string `json:"addresses,omitempty"`

	// URLs of lists of its addresses. They may be plain HTTP, and local.
	AddressLists []string `json:"address_lists,omitempty"`

	// The origin or key directory that signs its requests.
	SignatureAgent string `json:"signature_agent,omitempty"`
}

// CheckProof says what is wrong with the methods of proof. The name and tokens can be judged only once all are known.
func (a *Amendment) CheckProof() error { return new(Entry).addProof(*a) }

func (c *Catalog) amend(a Amendment) error {
	e, tokens := c.Lookup(a.Name), a.Tokens
	isNew := e == nil
	switch {
	case trimToWords(a.Name) == "" || len(a.Name) > maxName:
		return fmt.Errorf("a name needs a letter or digit, and may have at most %d bytes", maxName)
	case isNew:
		e = c.add(Entry{Name: a.Name, Purpose: Other, RobotsNames: []string{a.Name}})
		if len(tokens) == 0 {
			tokens = []string{a.Name}
		}
	case e.Custom:
		return errors.New("it is given twice; accepted: one block for each name")
	}
	e.Custom, e.Purpose = true, cmp.Or(a.Purpose, e.Purpose)
	if err := e.addProof(a); err != nil {
		return err
	}
	for _, token := range tokens {
		if err := c.addToken(e, trimToWords(token), isNew); err != nil {
			return fmt.Errorf("token %q: %w", token, err)
		}
	}
	// Unless the name is a token too, a stranger could send it and get its group with no proof asked.
	if name := trimToWords(e.Name); isNew && e.Verifiable() && c.terms.get(name) == nil && usage(name) == byBotsOnly {
		c.terms.set(name, term{entry: e})
	}
	return nil
}

func (c *Catalog) addToken(e *Entry, token string, namesGroup bool) error {
	if token == "" || len(token) > maxPhrase {
		return fmt.Errorf("it needs a letter or digit, and may have at most %d bytes", maxPhrase)
	}
	if old := c.terms.get(token); old != nil && old.value.custom && old.value.entry != e {
		return fmt.Errorf("crawler %q has it already", old.value.entry.Name)
	}
	use := usage(token)
	if use == byBrowsers {
		return errors.New("people's browsers send it")
	}
	c.terms.set(token, term{entry: e, custom: true, leading: use == byApps})
	// The owner may have used either the name or the token in robots.txt.
	known := slices.ContainsFunc(e.RobotsNames, func(name string) bool { return strings.EqualFold(name, token) })
	if namesGroup && !known {
		e.RobotsNames = append(e.RobotsNames, token)
	}
	return nil
}

var domainName = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*$`)

// addProof adds the owner's methods, which are complete unless that could refute
// the real bot of a built-in name.
//
// Someone who adds a test machine to Amazonbot does not mean "and nowhere else". So where
// the built-in entry has proof of its own, the owner's only verifies. The exception is
// addresses for a bot whose list is complete: the real bot is on that list, and with
// downloads switched off they are what takes its place.
func (e *Entry) addProof(a Amendment) error {
	ownerDefines := !e.Verifiable()
	// All catalogues share the built-in slices.
	e.DNS, e.Addresses, e.Lists = slices.Clone(e.DNS), slices.Clone(e.Addresses), slices.Clone(e.Lists)
	for _, written := range a.DNS {
		domain := strings.Trim(strings.TrimPrefix(strings.ToLower(written), "*."), ".")
		if !domainName.MatchString(domain) {
			return fmt.Errorf("bad dns %q; accepted: a domain such as crawl.example.com", written)
		}
		e.DNS, e.DNSComplete = append(e.DNS, domain), e.DNSComplete || ownerDefines
	}
	for _, written := range a.Addresses {
		prefix, err := netip.ParsePrefix(written)
		if addr, addrErr := netip.ParseAddr(written); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return fmt.Errorf("bad address %q; accepted: an IP address or a CIDR range, such as 192.0.2.0/24", written)
		}
		e.Addresses, e.AddressesComplete = append(e.Addresses, prefix.Masked()), e.ListsComplete || ownerDefines
	}
	for _, url := range a.AddressLists {
		if !text.IsWebURL(url) {
			return fmt.Errorf("bad address_list %q; accepted: an http:// or https:// URL", url)
		}
		e.Lists, e.ListsComplete = append(e.Lists, verify.List{URL: url, Custom: true}), e.ListsComplete || ownerDefines
	}
	if a.SignatureAgent != "" {
		if !text.IsWebURL(a.SignatureAgent) {
			return fmt.Errorf("bad signature_agent %q; accepted: an http:// or https:// URL", a.SignatureAgent)
		}
		e.CustomSignatureAgents = []string{a.SignatureAgent}
	}
	return nil
}
