package policy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Parse reads an option's value, or a list of them, as JSON reads the same words.
func Parse[T any, Words string | []string](written Words) (value T, err error) {
	data, _ := json.Marshal(written) // text always marshals
	err = json.Unmarshal(data, &value)
	return value, err
}

// Duration is a positive length of time. As in Caddy, JSON gives it as a string
// that may use d for days, or as a number of nanoseconds.
type Duration time.Duration

var days = regexp.MustCompile(`^([0-9.]+)d(.*)$`)

// maxDays is well within what a time.Duration holds, so that sums of two do not overflow.
const maxDays = 100 * 365

// UnmarshalText reads a duration such as 90s, 1h30m or 7d.
func (d *Duration) UnmarshalText(value []byte) error {
	const day = 24 * time.Hour
	whole, rest := "0", string(value)
	if parts := days.FindStringSubmatch(rest); parts != nil {
		whole, rest = parts[1], "0s"+parts[2]
	}
	count, err := strconv.ParseFloat(whole, 64)
	part, restErr := time.ParseDuration(rest)
	total := time.Duration(count*float64(day)) + part
	if err != nil || restErr != nil || count > maxDays || total <= 0 || total > maxDays*day {
		return fmt.Errorf("bad duration %q; accepted: a positive length of time, such as 500ms, 30s, 10m, 1h or 7d", value)
	}
	*d = Duration(total)
	return nil
}

// UnmarshalJSON also reads nanoseconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var value string
	if json.Unmarshal(data, &value) != nil {
		value = string(data) + "ns"
	}
	return d.UnmarshalText([]byte(value))
}

func (d Duration) String() string { return text.Duration(time.Duration(d)) }

// MarshalText writes the duration as a Caddyfile would.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Or returns d, or fallback if it is not set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// Limit is a count within a span of time, written as 600/10m.
type Limit struct {
	Count int
	Span  time.Duration
}

// UnmarshalText reads a limit. A bare unit is one of it: 300/m is 300/1m.
func (l *Limit) UnmarshalText(value []byte) error {
	count, length, _ := strings.Cut(string(value), "/")
	if len(length) == 1 {
		length = "1" + length
	}
	var span Duration
	n, err := strconv.Atoi(count)
	if err != nil || n < 1 || n > ledger.MaxCount || span.UnmarshalText([]byte(length)) != nil || time.Duration(span) < time.Second {
		return fmt.Errorf("bad limit %q; accepted: COUNT/DURATION such as 600/10m, with a count from 1 to %d and at least 1s",
			value, ledger.MaxCount)
	}
	*l = Limit{n, time.Duration(span)}
	return nil
}

func (l Limit) String() string { return strconv.Itoa(l.Count) + "/" + text.Duration(l.Span) }

// MarshalText writes the limit as a Caddyfile would.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Count is a number of pages that a counter can be held against.
type Count int

// UnmarshalJSON reads a count, with or without quotes.
func (c *Count) UnmarshalJSON(data []byte) error {
	value := strings.Trim(string(data), `"`)
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > ledger.MaxCount {
		return fmt.Errorf("bad count %q; accepted: a whole number from 1 to %d", value, ledger.MaxCount)
	}
	*c = Count(n)
	return nil
}

// SwarmLimit is a Limit, "always" or "off". The zero value leaves it to the gate.
type SwarmLimit struct {
	Limit       Limit
	Always, Off bool
}

// SetByOwner reports whether the owner has said when disallowed pages need the button.
func (s SwarmLimit) SetByOwner() bool { return s.Always || s.Limit.Count > 0 }

// UnmarshalText reads a limit, "always" or "off".
func (s *SwarmLimit) UnmarshalText(value []byte) error {
	if s.Always, s.Off = string(value) == "always", string(value) == "off"; s.Always || s.Off {
		return nil
	}
	if err := s.Limit.UnmarshalText(value); err != nil {
		return fmt.Errorf("%w; or always, or off", err)
	}
	return nil
}

// MarshalText writes the limit as a Caddyfile would.
func (s SwarmLimit) MarshalText() ([]byte, error) {
	switch {
	case s.Always:
		return []byte("always"), nil
	case s.Off:
		return []byte("off"), nil
	}
	return s.Limit.MarshalText()
}
