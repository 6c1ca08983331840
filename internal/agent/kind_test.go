package agent

import (
	"strings"
	"testing"
)

func TestTextRoundTrip(t *testing.T) {
	for _, want := range append(allPurposes(), NoPurpose) {
		text, _ := want.MarshalText()
		if got := Other; got.UnmarshalText(text) != nil || got != want {
			t.Errorf("purpose %q came back as %q", want, got)
		}
	}
	for _, want := range []Kind{Person, Helper, Crawler} {
		text, _ := want.MarshalText()
		if got := Crawler; got.UnmarshalText(text) != nil || got != want {
			t.Errorf("kind %q came back as %q", want, got)
		}
	}
}

func TestBadPurposeListsAcceptedValues(t *testing.T) {
	err := new(Purpose).UnmarshalText([]byte("ai"))
	if err == nil || !strings.Contains(err.Error(), "accepted: feed, preview,") {
		t.Errorf("got %v", err)
	}
}

func TestHelperPurposes(t *testing.T) {
	var helpers []string
	for _, p := range allPurposes() {
		if p.Helps() {
			helpers = append(helpers, p.String())
		}
	}
	if got, want := strings.Join(helpers, " "), "feed preview monitor webhook tool"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// allPurposes returns every purpose but NoPurpose, those of helpers first.
func allPurposes() []Purpose {
	all := make([]Purpose, 0, Other)
	for p := Feed; p <= Other; p++ {
		all = append(all, p)
	}
	return all
}
