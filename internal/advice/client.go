// Package advice words the lines that an owner is told to paste, for the report, why and suggest alike.
//
// A line lets in one client, or closes one kind of URL. None switches a reason off: that
// would undo a defence for everybody, and a second reason may refuse the client all the same.
package advice

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Client is one that was refused.
type Client struct {
	Name   string // empty for a browser
	Proof  verify.Proof
	Reason reason.Reason
	// Address is missing if there were several.
	Address netip.Prefix
	// ByName is set for a bot that is known to come from changing addresses.
	ByName bool
}

// LetIn returns the narrowest line for the site's gatekeeper block that serves the client, and what
// else the owner should know. There is no line for a crowd of browsers.
func LetIn(c Client) (line, caveat string) {
	byName, nameable := matcherOf(c.Name)
	nameable = nameable && c.ByName
	switch {
	case nameable && c.Proof == verify.Verified:
		return "allow " + byName + " verified", ""
	case c.Reason == reason.ProofUnavailable && !c.Address.IsValid():
	case nameable && c.Proof == verify.Unknown && c.Reason != reason.ProofUnavailable:
		return "allow " + byName + " verified", "Its name was not checked. This lets it in whenever the check passes."
	case nameable && c.Proof == verify.None:
		return "allow " + byName, "Anyone can send this name."
	case c.Address.IsValid():
		if c.Address.Bits() < clientip.Prefix(c.Address.Addr()).Bits() {
			caveat = "The address is truncated, so this lets in its neighbours too."
		}
		return "allow client_ip " + clientip.String(c.Address), caveat
	}
	return "", Cause(c)
}

// Cause says how to remove the cause of a refusal, where the reason has a way.
func Cause(c Client) string {
	fix := c.Reason.Fix()
	// A browser is held to robots.txt only for its looks, so no group there would help it.
	if c.Reason == reason.Disallowed && c.Name == "" {
		fix = reason.Disguised.Fix()
	}
	if fix == "" {
		return ""
	}
	return "To fix the cause, " + fix
}

// Deny returns the line that refuses a bot's name, or nothing if the name cannot be written.
func Deny(name string) string {
	if byName, ok := matcherOf(name); ok {
		return "deny " + byName
	}
	return ""
}

// plainName admits only what cannot mean anything to a Caddyfile. Escaping would
// not do: {$NAME} is replaced before quotes are read.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9 ._!/@+-]*$`)

// matcherWords would be read as conditions of gatekeeper_bot, quoted or not.
var matcherWords = []string{"name", "purpose", "verified"}

func matcherOf(name string) (matcher string, ok bool) {
	ok = plainName.MatchString(name) && !slices.Contains(matcherWords, name)
	if strings.Contains(name, " ") {
		name = `"` + name + `"`
	}
	return "gatekeeper_bot name " + name, ok
}
