package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// maxPeriod keeps a value far from overflow when callers multiply it.
const maxPeriod = 365 * day

// Rate is a Request-rate: at most Requests pages in each period of Per.
type Rate struct {
	Requests int
	Per      time.Duration
	// From and To, as times since midnight UTC, bound the part of the day in
	// which the rate holds. To is excluded, and is less than From if the window
	// spans midnight. They are equal for a rate that holds all day.
	From, To time.Duration
}

func (r Rate) interval() time.Duration { return r.Per / time.Duration(r.Requests) }

func (r Rate) holdsAt(at time.Time) bool {
	sinceFrom := func(clock time.Duration) time.Duration { return (clock - r.From + day) % day }
	return r.From == r.To || sinceFrom(at.Sub(at.Truncate(day))) < sinceFrom(r.To)
}

// A limit is a Crawl-delay or Request-rate line. The zero value is none.
type limit struct {
	interval time.Duration // the least time between pages
	rate     Rate          // zero for a Crawl-delay
	rule     Rule
}

var noLimit limit

// loosest returns the loosest of the group's limits that count.
func (g *Group) loosest(counts func(Rate) bool) *limit {
	found := &noLimit
	if g == nil {
		return found
	}
	for _, b := range g.paced {
		for i := range b.limits {
			if l := &b.limits[i]; (found == &noLimit || l.interval < found.interval) && counts(l.rate) {
				found = l
			}
		}
	}
	return found
}

// CrawlDelay returns the group's Crawl-delay, the smallest if it has several.
func (g *Group) CrawlDelay() (time.Duration, bool) {
	l := g.loosest(func(r Rate) bool { return r == Rate{} })
	return l.interval, l.interval != 0
}

// RequestRate returns the group's Request-rate. Of several it returns the
// loosest, whatever its window; [Group.Interval] considers them all.
func (g *Group) RequestRate() (Rate, bool) {
	l := g.loosest(func(r Rate) bool { return r != Rate{} })
	return l.rate, l.interval != 0
}

// Interval returns the least time between two pages at the given moment, and
// the line that sets it: the loosest of the Crawl-delay and the Request-rates
// that hold then. It is 0 if there is none. It does not allocate.
func (g *Group) Interval(at time.Time) (time.Duration, Rule) {
	l := g.loosest(func(r Rate) bool { return r.holdsAt(at) })
	if g != nil && g.alternative != nil {
		if interval, rule := g.alternative.Interval(at); interval < l.interval {
			return interval, rule
		}
	}
	return l.interval, l.rule
}

func (p *parser) addDelay(l *line) {
	delay, ok := parsePeriod(l.value, time.Second)
	if !ok {
		p.warn(l, `%s sets no limit; give a number of seconds above zero, as in "Crawl-delay: 2.5"`)
		return
	}
	b, found := p.block, limit{interval: delay, rule: l.rule()}
	if len(b.limits) == 0 || b.limits[0].rate != (Rate{}) {
		b.limits = slices.Insert(b.limits, 0, found)
	} else if first := &b.limits[0]; first.interval != delay {
		p.warn(l, `%s is a second Crawl-delay for the same crawlers, and only the smallest holds; keep one`)
		if delay < first.interval {
			*first = found
		}
	}
}

func (p *parser) addRate(l *line) {
	if rate, ok := parseRate(l.value); ok {
		p.block.limits = append(p.block.limits, limit{rate.interval(), rate, l.rule()})
	} else {
		p.warn(l, `%s sets no limit; give pages per period, as in "Request-rate: 1/5s" or "Request-rate: 10/1m 0800-1300"`)
	}
}

// parsePeriod reads a positive decimal number of units.
func parsePeriod(s string, unit time.Duration) (time.Duration, bool) {
	// ParseFloat alone would take "inf", "nan" and hexadecimal too.
	if strings.Trim(s, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	n *= float64(unit)
	if err != nil || n < 1 || n > float64(maxPeriod) {
		return 0, false
	}
	return time.Duration(n + 0.5), true
}

var periodUnits = map[string]time.Duration{"": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}

// ratePattern fits "1/5", "10/1m" and "10/m 0800-13:00".
var ratePattern = regexp.MustCompile(`^\+?(\d+)\s*/\s*([\d.]*)([smhd]?)(?:\s+(\d\d):?([0-5]\d)\s*-\s*(\d\d):?([0-5]\d))?$`)

func parseRate(s string) (r Rate, ok bool) {
	m := ratePattern.FindStringSubmatch(lowerName(s))
	if m == nil || m[2]+m[3] == "" {
		return Rate{}, false
	}
	requests, err := strconv.Atoi(m[1])
	per, ok := parsePeriod(cmp.Or(m[2], "1"), periodUnits[m[3]])
	from, to := sinceMidnight(m[4], m[5]), sinceMidnight(m[6], m[7])
	// The end of the day may be "2400".
	r = Rate{Requests: requests, Per: per, From: from % day, To: to % day}
	return r, ok && err == nil && requests > 0 && r.interval() > 0 && max(from, to) <= day
}

// sinceMidnight takes digits, or none for 0.
func sinceMidnight(hours, minutes string) time.Duration {
	d, _ := time.ParseDuration(hours + "h" + minutes + "m")
	return d
}
