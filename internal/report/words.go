package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func plural[N int | int64](n N, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// percent never rounds a part to nothing, or to the whole.
func percent[N int64 | float64](part, whole N) string {
	switch share := 100 * float64(part) / float64(cmp.Or(whole, 1)); {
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
	if c.Kind == agent.Person {
		return cmp.Or(c.Browser, "a browser")
	}
	return cmp.Or(c.Name, "(no name)")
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

func shares(by List[Share]) string {
	parts := convert(by.Rows, func(s Share) string { return s.Who + " (" + number(s.Requests) + ")" })
	if by.More > 0 {
		parts = append(parts, "and "+number(by.More)+" more")
	}
	return strings.Join(parts, ", ")
}

func printableLines(s string) string {
	return strings.Join(convert(strings.Split(strings.ReplaceAll(s, "\t", "    "), "\n"), text.Printable), "\n")
}
