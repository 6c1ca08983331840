// Package reason names why a request is refused or flagged, and what is done about it.
package reason

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// Reason is one row of the decision table. The constants are in the table's order.
type Reason uint8

// The reasons. Stores and logs hold their names, never these numbers.
const (
	None Reason = iota
	Denied
	Banned
	Trapped
	Spoofed
	Disallowed
	Unidentified
	Anonymous
	ProofUnavailable
	NoRDNS
	Unread
	TooFast
	Disguised
	Swarm
	Heavy

	// Count sizes an array that is indexed by Reason.
	Count = int(Heavy) + 1
)

var names = [Count]string{
	"", "denied", "banned", "trapped", "spoofed", "disallowed", "unidentified", "anonymous",
	"proof_unavailable", "no_rdns", "unread", "too_fast", "disguised", "swarm", "heavy",
}

func (r Reason) String() string { return names[r] }

// MarshalText gives the reason's name.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a reason's name; the empty name is None.
func (r *Reason) UnmarshalText(text []byte) error {
	i := slices.Index(names[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown reason %q; accepted: %s", text, strings.Join(names[1:], ", "))
	}
	*r = Reason(i)
	return nil
}

// Set is a set of reasons.
type Set uint16

// Span returns the reasons from first to last.
func Span(first, last Reason) Set { return 2<<last - 1<<first }

// First returns the earliest reason of a set that is not empty.
func (s Set) First() Reason { return Reason(bits.TrailingZeros16(uint16(s))) }

// With returns the set with r in it.
func (s Set) With(r Reason) Set { return s | 1<<r }

// Without returns the set without r.
func (s Set) Without(r Reason) Set { return s &^ (1 << r) }

// Has reports whether r is in the set.
func (s Set) Has(r Reason) bool { return s&(1<<r) != 0 }

// All yields the set's reasons in the table's order.
func (s Set) All() iter.Seq[Reason] {
	return func(yield func(Reason) bool) {
		for r := Denied; s>>r != 0; r++ {
			if s.Has(r) && !yield(r) {
				return
			}
		}
	}
}

// Action is what the gate does when a reason applies.
type Action uint8

// The actions, from the mildest.
const (
	Off Action = iota
	Flag
	Block
)

var actionNames = [...]string{"off", "flag", "block"}

func (a Action) String() string { return actionNames[a] }

// MarshalText gives the action's name.
func (a Action) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads an action's name.
func (a *Action) UnmarshalText(text []byte) error {
	i := slices.Index(actionNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown action %q; accepted: block, flag, off", text)
	}
	*a = Action(i)
	return nil
}

// Outcome is what became of a request.
type Outcome uint8

// The outcomes. A flagged request is served too.
const (
	Served Outcome = iota
	Flagged
	Refused
)

func (o Outcome) String() string { return [...]string{"served", "flagged", "refused"}[o] }

// MarshalText gives the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }
