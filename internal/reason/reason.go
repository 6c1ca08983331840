// Package reason names why a request is refused or flagged, and what is done about it.
package reason

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"net/http"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Reason is a row of the table in table.go.
type Reason uint8

func (r Reason) String() string { return string(r.Name()) }

// Name is what configs, logs and stores call the reason.
func (r Reason) Name() Name { return table[r].name }

// Status is the HTTP status of a refusal for this reason.
func (r Reason) Status() int { return cmp.Or(table[r].status, http.StatusForbidden) }

// Wait is how long a client should stay away, if the reason itself says so.
func (r Reason) Wait() time.Duration { return table[r].wait }

// Default is the reason's action unless the owner sets another.
func (r Reason) Default() Action { return table[r].fallback }

// Meaning says in one sentence what happened, in words fit for the client and the owner alike.
func (r Reason) Meaning() string { return table[r].meaning }

// Remedy tells a bot's author what to change.
func (r Reason) Remedy() string { return table[r].remedy }

// Fix tells the owner how to let such clients in, besides with `allow` or `on`. It may be empty.
func (r Reason) Fix() string { return table[r].fix }

// MarshalText gives the reason's name.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a reason's name; the empty name is None.
func (r *Reason) UnmarshalText(name []byte) error {
	var names []string
	for _, row := range table {
		names = append(names, string(row.name))
	}
	return text.ParseName(r, "reason", name, names...)
}

// Name is a reason as it is stored. It may be one that only a later version knows.
type Name string

// Reason returns None for a name that this version does not know.
func (n Name) Reason() Reason {
	return Reason(max(0, slices.IndexFunc(table[:], func(r row) bool { return r.name == n })))
}

// Meaning is that of its Reason, or says that the name is unknown.
func (n Name) Meaning() string {
	if r := n.Reason(); r != None || n == "" {
		return r.Meaning()
	}
	return "A newer version of the gate gave this reason."
}

// Set is a set of reasons.
type Set uint32

// Every is the set of all reasons. It stops compiling when they outgrow a Set.
const Every Set = 1<<Count - 2

// SetOf returns the set of these reasons.
func SetOf(reasons ...Reason) (s Set) {
	for _, r := range reasons {
		s = s.With(r)
	}
	return s
}

// With returns the set with r in it.
func (s Set) With(r Reason) Set { return s | 1<<r }

// Without returns the set without r.
func (s Set) Without(r Reason) Set { return s &^ (1 << r) }

// Has reports whether r is in the set.
func (s Set) Has(r Reason) bool { return s&(1<<r) != 0 }

// All yields the set's reasons in the table's order.
func (s Set) All() iter.Seq[Reason] {
	return func(yield func(Reason) bool) {
		for rest := s; rest != 0 && yield(Reason(bits.TrailingZeros32(uint32(rest)))); {
			rest &= rest - 1 // drops the lowest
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
func (a *Action) UnmarshalText(name []byte) error {
	i := slices.Index(actionNames[:], string(name))
	if i < 0 {
		return fmt.Errorf("unknown action %q; accepted: block, flag, off", name)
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
