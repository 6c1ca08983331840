package text

import (
	"testing"
	"time"
)

func TestClip(t *testing.T) {
	for in, want := range map[string]string{"12345678": "12345678", "123456789": "12345…", "1234éxxxx": "1234…"} {
		if got := Clip(in, 8); got != want {
			t.Errorf("Clip(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	for in, want := range map[string]string{
		`café "x" \n`:     `café "x" \n`,
		"\x1b[2Jgone\r\n": `\x1b[2Jgone\r\n`,
		"a\u202eb\u009bc": `a\u202eb\u009bc`,
		"bad\xffbyte":     `bad\xffbyte`,
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestDuration(t *testing.T) {
	for in, want := range map[time.Duration]string{
		90 * time.Second: "1m30s", 10 * time.Minute: "10m", time.Hour: "1h", 24 * time.Hour: "24h", 168 * time.Hour: "7d",
	} {
		if got := Duration(in); got != want {
			t.Errorf("Duration(%v) = %q, want %q", in, got, want)
		}
	}
}

func TestPrintableJSON(t *testing.T) {
	if got, want := PrintableJSON("{\n\"é\": \"a\u009b2J\u202e\U000e0041\"}"), "{\n"+`"é": "a\u009b2J\u202e\udb40\udc41"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
