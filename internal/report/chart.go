package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
)

// chart is the timeline as stacked bars. Its lengths are percentages, so that it
// stretches to any width while its labels keep their size.
type chart struct {
	Caption string
	Bars    []bar
	Bands   []rect // the episodes, behind the bars
	Levels  []tick
	// Times has fewer labels on a narrow screen.
	Times, FewTimes []tick
}

type bar struct {
	Title  string
	Layers [4]rect
}

type rect struct{ X, Y, Width, Height float64 }

type tick struct {
	At    float64
	Label string
}

func rounded(percent float64) float64 { return math.Round(percent*100) / 100 }

// Chart returns nil if there is nothing to draw.
func (l *layout) Chart() *chart {
	var peak int64
	for _, p := range l.Timeline {
		peak = max(peak, p.People+p.BotsServed+p.BotsBlocked)
	}
	if peak == 0 {
		return nil
	}
	c := &chart{Caption: "Requests per " + seconds(l.StepSeconds) + ", UTC"}
	unit := roundUnit(float64(peak) / 5)
	ceiling := math.Ceil(float64(peak)/unit) * unit
	for level := 0.0; level <= ceiling; level += unit {
		c.Levels = append(c.Levels, tick{rounded(100 - 100*level/ceiling), strings.ReplaceAll(humanize.SI(level, ""), " ", "")})
	}
	pitch := 100 / float64(len(l.Timeline))
	for i, p := range l.Timeline {
		b, y := bar{Title: clock(p.Time)}, 100.0
		for layer, n := range p.layers() {
			b.Title += fmt.Sprintf("\n%s: %s", l.LayerNames()[layer], number(n))
			height := 100 * float64(n) / ceiling
			y -= height
			b.Layers[layer] = rect{rounded((float64(i) + 0.1) * pitch), rounded(y), rounded(0.8 * pitch), rounded(height)}
		}
		c.Bars = append(c.Bars, b)
	}
	barAt := func(t time.Time) float64 {
		return float64(min(max(t.Unix()-l.Timeline[0].Time.Unix(), 0)/max(l.StepSeconds, 1), int64(len(l.Timeline)-1)))
	}
	for _, e := range l.Episodes {
		first, last := barAt(e.Start), barAt(cmp.Or(e.End, l.To))
		c.Bands = append(c.Bands, rect{X: rounded(first * pitch), Width: rounded((last - first + 1) * pitch)})
	}
	c.Times, c.FewTimes = l.timeTicks(8), l.timeTicks(4)
	return c
}

// LayerNames are those of Point.layers.
func (l *layout) LayerNames() []string {
	blocked := l.either("Refused", "Would refuse")
	if l.mixed() {
		blocked = "Refused, or would"
	}
	return []string{"Readers", "Unproven browsers", "Bots served", blocked}
}

func (l *layout) timeTicks(most int64) (ticks []tick) {
	step, bars := max(l.StepSeconds, 60), len(l.Timeline)
	apart := tally.WiderStep(step, step*int64(bars)/most)
	for i, p := range l.Timeline {
		// A label at the very edge would hang out of the picture.
		if at := (float64(i) + 0.5) * 100 / float64(bars); p.Time.Unix()%apart < step && at < 95 {
			ticks = append(ticks, tick{rounded(at), p.Time.UTC().Format(timeLabel(p.Time.Unix(), apart))})
		}
	}
	return ticks
}

func timeLabel(at, apart int64) string {
	const day = 24 * 60 * 60
	switch {
	case apart > 30*day:
		return "Jan 2006"
	case at%day == 0:
		return "Jan 2"
	}
	return "15:04"
}

// roundUnit returns the least of 1, 2, 5, 10, 20 and so on that is no less than n.
func roundUnit(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range [...]float64{1, 2, 5} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}
