package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func number(n int64) string { return humanize.Comma(n) }

func plural[N int | int64](n N, noun string) string {
	return number(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// percent never rounds a part to nothing, or to the whole.
func percent(part, whole int64) string {
	switch share := 100 * float64(part) / float64(max(whole, 1)); {
	case share > 0 && share < 1:
		return "<1%"
	case share > 99 && share < 100:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", share)
	}
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// duration keeps two or three digits.
func duration(seconds float64) string {
	d, unit := time.Duration(seconds*float64(time.Second)), 100*time.Microsecond
	for _, larger := range [...]time.Duration{time.Millisecond, 100 * time.Millisecond, time.Second, time.Minute} {
		if d >= 10*larger {
			unit = larger
		}
	}
	return text.Duration(d.Round(unit))
}

func seconds(n int64) string { return text.Duration(time.Duration(n) * time.Second) }

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

func (c Client) label() string {
	switch {
	case c.Browser != "":
		return c.Browser
	case c.Kind == agent.Person:
		return "a browser"
	case c.Name == "":
		return "(no name)"
	}
	return c.Name
}

// claim keeps a real crawler from being blamed for what a forger did.
func (c Client) claim() string {
	switch c.Proof {
	case verify.Refuted:
		return c.label() + " (forged)"
	case verify.Unknown:
		return c.label() + " (unchecked)"
	}
	return c.label()
}
