package verify

import "testing"

func TestAnInvalidProofIsNotWrittenAsAValidOne(t *testing.T) {
	invalid := Unknown + 1
	if name, err := invalid.MarshalText(); err == nil || invalid.String() != "Proof(4)" {
		t.Errorf("it is called %s, and written as %q", invalid, name)
	}
}
