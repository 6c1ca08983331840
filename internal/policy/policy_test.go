package policy

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

func TestDurations(t *testing.T) {
	for data, want := range map[string]time.Duration{
		`"500ms"`: 500 * time.Millisecond, `"7d"`: 168 * time.Hour, `"1.5d"`: 36 * time.Hour, `"1d12h"`: 36 * time.Hour, `2000000000`: 2 * time.Second,
		`"0s"`: 0, `"-1h"`: 0, `"10"`: 0, `"1w"`: 0, `"99999999d"`: 0, `""`: 0, `true`: 0,
	} {
		var got Duration
		if err := json.Unmarshal([]byte(data), &got); time.Duration(got) != want || (err == nil) != (want != 0) {
			t.Errorf("%s: got %v, %v; want %v", data, time.Duration(got), err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for value, want := range map[string]Limit{
		"600/10m": {600, 10 * time.Minute}, "5/s": {5, time.Second}, "1/2d": {1, 48 * time.Hour},
		"600": {}, "0/1m": {}, "-1/1m": {}, "65536/1h": {}, "5/10ms": {}, "5/5": {}, "/1m": {},
	} {
		var got Limit
		if err := got.UnmarshalText([]byte(value)); got != want || (err == nil) != (want != Limit{}) {
			t.Errorf("%s: got %v, %v; want %v", value, got, err, want)
		}
	}
}

func FuzzLimit(f *testing.F) {
	f.Add("600/10m")
	f.Add("1/1.5d3h")
	f.Fuzz(func(t *testing.T, value string) {
		var limit, again Limit
		if limit.UnmarshalText([]byte(value)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(limit.String())); err != nil || again != limit {
			t.Errorf("%q is written as %s, which reads as %v, %v", value, limit, again, err)
		}
	})
}

func TestOneBanLengthMovesTheOthersDefault(t *testing.T) {
	long := (&BanOptions{For: Duration(720 * time.Hour)}).resolve()
	short := (&BanOptions{Max: Duration(time.Minute)}).resolve()
	if long.Max != Duration(720*time.Hour) || short.For != Duration(time.Minute) {
		t.Errorf("got %+v and %+v", long, short)
	}
}

func TestTraps(t *testing.T) {
	p, err := New(Options{Traps: []string{"/trap/*", "/exact", "/café/*.zip"}})
	if err != nil {
		t.Fatal(err)
	}
	for target, want := range map[string]bool{
		"/trap/": true, "/trap/a/b?c": true, "/exact?x": true, "/caf%C3%A9/a.zip": true, "/trap": false, "/exactly": false, "/a?/trap/": false,
	} {
		if u := visit.ParseURL(target); p.IsTrap(&u) != want {
			t.Errorf("%s: want %v", target, want)
		}
	}
	ignored := p.IgnoredTraps(rules.Parse([]byte("User-agent: *\nDisallow: /trap/\nDisallow: /*.zip$\n")))
	if !slices.Equal(ignored, []string{"/exact"}) {
		t.Errorf("ignored: %v", ignored)
	}
}
