package verify

import (
	"fmt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Proof is how far a client's claim to a name holds.
type Proof uint8

const (
	// None means that nothing speaks for the claim, and nothing rules it out.
	None Proof = iota
	// Verified means that one of the crawler's methods passed.
	Verified
	// Refuted means that no method passed, and a complete one gave a clear no.
	Refuted
	// Unknown means that the crawler has a method, but it could not be applied.
	// It should earn neither a penalty nor a privilege.
	Unknown
)

var proofNames = []string{None: "none", Verified: "verified", Refuted: "refuted", Unknown: "unknown"}

// String returns "none", "verified", "refuted" or "unknown".
func (p Proof) String() string {
	if int(p) < len(proofNames) {
		return proofNames[p]
	}
	return fmt.Sprintf("Proof(%d)", uint8(p))
}

// MarshalText returns the name that String gives.
func (p Proof) MarshalText() ([]byte, error) {
	if int(p) >= len(proofNames) {
		return nil, fmt.Errorf("invalid proof %d", uint8(p))
	}
	return []byte(proofNames[p]), nil
}

// UnmarshalText accepts the names that String gives.
func (p *Proof) UnmarshalText(name []byte) error {
	return text.ParseName(p, "proof", name, proofNames...)
}

// Result is the outcome of checking one claim.
type Result struct {
	Proof Proof

	// Failed is set when Proof is Unknown because a check failed just now, so
	// that asking again later may help. It is not set when there was no address
	// to check, or when the Verifier is offline.
	Failed bool

	// ClientsFault is set beside Failed when the fault seems to be the client's own: it is
	// outside the crawler's known ranges, and the resolver answers for other addresses.
	// Whoever runs a reverse zone can make look-ups fail.
	ClientsFault bool
}

// Step is one method that was tried and what it found, in plain words. Both
// fields are free of control characters, so they can go to a terminal.
type Step struct {
	Method  string `json:"method"`
	Finding string `json:"finding"`
}
