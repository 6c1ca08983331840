package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
)

func listed(s *Service) string {
	var lines []string
	for _, ban := range s.List(ledger.Manual, "") {
		lines = append(lines, TellBan(ban).Title)
	}
	return strings.Join(lines, "\n")
}

func importing(t *testing.T, s *Service, file string) (Imported, error) {
	return s.Import(t.Context(), ledger.Manual, strings.NewReader(file), BanRequest{})
}

func TestFilesAsPeopleSaveThemGiveTheSameBans(t *testing.T) {
	const (
		list   = "203.0.113.7\n2001:db8::/48\n"
		first  = `[{"prefix": "203.0.113.7/32", "origin": "manual"}]`
		second = `[{"prefix": "2001:db8::/48", "origin": "manual"}]`
		want   = "203.0.113.7 is banned on all sites until it is lifted\n2001:db8::/48 is banned on all sites until it is lifted"
	)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"plain": list, "UTF-16": wide, "CRLF": strings.ReplaceAll(list, "\n", "\r\n"), "CR": strings.ReplaceAll(list, "\n", "\r"),
		"comments":        "; 192.0.2.1\n# 192.0.2.2\n\n 203.0.113.7 # jobs\n2001:db8::/48 ; SBL1",
		"a spreadsheet's": "\ufeff\"203.0.113.7\",,\n,,\n2001:db8::/48;;\n",
		"joined exports":  "\ufeff" + first + "\n\ufeff[]\n" + second,
		"mapped":          strings.Replace(first, "203.0.113.7/32", "::ffff:203.0.113.7/128", 1) + second,
	} {
		s := newService()
		if _, err := importing(t, s, file); err != nil || listed(s) != want {
			t.Errorf("%s: %v\n%s", name, err, listed(s))
		}
	}
}

func TestABadImportNamesItsCauseAndChangesNothing(t *testing.T) {
	const good = `[{"prefix": "203.0.113.7/32", "origin": "manual"}`
	for file, cause := range map[string]string{
		good + `, {}]`: "record 2: it has no prefix",
		good + `, {"prefix": "192.0.2.1/32", "origin": "manual", "unitl": "2031-01-01T00:00:00Z"}]`: `record 2: unknown field "unitl"`,
		good + `, {"prefix": "192.0.2.1/32", "origin": "manual", "until": "1/2/2031"}]`:             `"1/2/2031" is not a time`,
		good + `, {"prefix": "192.0.2.1/32", "origin": "manual", "site": 1}]`:                       `"site" cannot be a JSON number`,
		good + `, {"prefix": "192.0.2.1/32", "origin": "allowed"}]`:                                 `its origin is "allowed"`,

		good + "]\n192.0.2.1":          "does not belong here",
		good + ",\n]":                  "line 2",
		good:                           "cut short",
		`["192.0.2.1"]`:                "a JSON string does not belong here",
		"192.0.2.1\nexample.com":       `line 2: "example.com" is neither`,
		"192.0.2.1 192.0.2.2":          "one on each line",
		"192.0.2.1;192.0.2.2":          "line 1 has several addresses",
		"192.0.2.1\n192.0.2.2 - 192.0": "line 2",
		" \n":                          "empty",
	} {
		s := newService()
		if _, err := importing(t, s, file); err == nil || !strings.Contains(err.Error(), cause) || listed(s) != "" {
			t.Errorf("%q: got %v, want %q and no bans:\n%s", file, err, cause, listed(s))
		}
	}
}

func TestAnImportSaysWhatItLeftOut(t *testing.T) {
	s := newService()
	terms := BanRequest{Site: "A.test", For: policy.Duration(time.Hour), Reason: "listed"}
	result, err := s.Import(t.Context(), ledger.Manual, strings.NewReader("[2001:db8::1]\n10.0.0.0/8\n11.0.0.0/8"), terms)
	if err != nil || result.Imported != 2 || result.Skipped != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	expectParts(t, strings.Join(result.Warnings, "\n"), "line 2 was skipped: 10.0.0.0/8 is local", "line 3: 11.0.0.0/8 is a huge range")
	expectParts(t, listed(s), "2001:db8::/64 is banned on a.test until 2030-01-01 13:00:00 UTC")

	const ended = `[{"prefix": "192.0.2.1/32", "origin": "manual", "until": "2020-01-01T00:00:00Z"}]`
	if result, err := importing(t, s, ended); err != nil || result.Imported != 0 || result.Ended != 1 {
		t.Errorf("%+v, %v", result, err)
	}
	if _, err := s.Import(t.Context(), ledger.Manual, strings.NewReader(ended), terms); err == nil {
		t.Error("an export took terms that it ignores")
	}
}

func TestATooLongListNamesTheLimit(t *testing.T) {
	var list strings.Builder
	for n := range ledger.MaxManualBans + 1 {
		fmt.Fprintf(&list, "11.%d.%d.%d\n", n>>16, n>>8&255, n&255)
	}
	if _, err := importing(t, newService(), list.String()); !errors.Is(err, ledger.ErrTooManyBans) || !strings.Contains(err.Error(), "100000") {
		t.Error(err)
	}
}

// FuzzImport holds that a file is taken whole or not at all, and that the export of what was taken gives the same bans.
func FuzzImport(f *testing.F) {
	f.Add("203.0.113.7 # a\n2001:db8::/48;b")
	f.Add(`[{"prefix": "203.0.113.7/24", "site": "A.test", "origin": "automatic", "until": "2031-01-01T00:00:00Z"}] []`)
	f.Fuzz(func(t *testing.T, file string) {
		s, again := newService(), newService()
		if result, err := importing(t, s, file); (result.Imported == 0) != (listed(s) == "") {
			t.Fatalf("%+v, %v, and these bans:\n%s", result, err, listed(s))
		}
		export, err := json.Marshal(s.List(ledger.Manual, ""))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := importing(t, again, string(export)); err != nil || len(again.List(ledger.Manual, "")) != len(s.List(ledger.Manual, "")) {
			t.Fatalf("%v from %s", err, export)
		}
	})
}

func TestAnImportWarnsAsABanDoesAndCountsWhatChanged(t *testing.T) {
	s := newService()
	s.Gates = func(string) []Gate { return nil }
	warningsOf(t, s, ledger.Allowed, BanRequest{Address: "203.0.113.7"})
	warningsOf(t, s, ledger.Manual, BanRequest{Address: "192.0.2.1"})
	list := strings.NewReader("203.0.113.9/24\n192.0.2.1\n192.0.2.2\n192.0.2.2")
	result, err := s.Import(t.Context(), ledger.Manual, list, BanRequest{For: policy.Duration(time.Hour)})
	if err != nil || result.Imported != 2 || result.Unchanged != 2 {
		t.Errorf("%+v, %v", result, err)
	}
	expectParts(t, strings.Join(result.Warnings, "\n"), "line 1: 203.0.113.9/24 stands for the whole range", "line 1: An allowance is in force")

	const export = `[{"prefix": "198.51.100.9/24", "site": "b.test", "origin": "manual"}]`
	for _, want := range []int{1, 0} {
		if result, err = importing(t, s, export); err != nil || result.Imported != want {
			t.Errorf("%+v, %v; want %d", result, err, want)
		}
		expectParts(t, strings.Join(result.Warnings, "\n"), "record 1: 198.51.100.9/24 stands for", "No gate of this server guards b.test")
	}
	if result, err = importing(t, s, strings.Repeat("203.0.113.7\n", 100)); len(result.Warnings) != maxWarnings+2 {
		t.Errorf("want the cap, a word of the rest, and the site's note: %+v, %v", result, err)
	}
}
