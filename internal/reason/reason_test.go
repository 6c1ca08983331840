package reason

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryReasonHasANameAndWords(t *testing.T) {
	for r := Denied; int(r) < Count; r++ {
		var back Reason
		if err := back.UnmarshalText([]byte(r.String())); err != nil || back != r {
			t.Errorf("%q reads back as %q, %v", r, back, err)
		}
		if r.Meaning() == "" || r.Remedy() == "" {
			t.Errorf("%s lacks a meaning or a remedy", r)
		}
	}
}

func TestUnknownNamesListTheAcceptedOnes(t *testing.T) {
	if err := new(Reason).UnmarshalText([]byte("toofast")); err == nil || !strings.Contains(err.Error(), "too_fast") {
		t.Errorf("reason: got %v", err)
	}
	if err := new(Action).UnmarshalText([]byte("deny")); err == nil || !strings.Contains(err.Error(), "block, flag, off") {
		t.Errorf("action: got %v", err)
	}
}

func TestSetYieldsInTableOrder(t *testing.T) {
	set := Set(0).With(Heavy).With(Denied).With(Unread).With(Swarm).Without(Swarm)
	if got, want := slices.Collect(set.All()), []Reason{Denied, Unread, Heavy}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
