package verify

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestAFollowedURLKeepsItsLastGoodCopy(t *testing.T) {
	w, loaded := newWorld(t), ""
	follow := func() {
		w.Follow("https://lists.example/bots", func(body []byte) error {
			if !strings.HasPrefix(string(body), "good") {
				return errors.New("bad")
			}
			loaded = string(body)
			return nil
		})
	}
	expect := func(after time.Duration, served, want string, failing int) {
		t.Helper()
		w.pass(after)
		w.mu.Lock()
		w.pages["/bots"] = func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write([]byte(served)) }
		w.mu.Unlock()
		w.Refresh(t.Context(), w.now())
		w.settle()
		if failed := w.Health(t.Context(), false).Sources; loaded != want || len(failed) != failing {
			t.Errorf("served %.10q: have %.10q and failures %v, want %q and %d", served, loaded, failed, want, failing)
		}
	}
	follow()
	expect(0, "good 1", "good 1", 0)
	expect(time.Hour, "good 2", "good 1", 0)
	expect(24*time.Hour, "good 2", "good 2", 0)
	expect(24*time.Hour, "broken", "good 2", 1)
	expect(time.Hour, "good"+strings.Repeat(" ", 2<<20), "good 2", 1)

	w.restart()
	loaded = ""
	follow()
	expect(0, "broken", "good 2", 1)
	expect(time.Hour, "good 3", "good 3", 0)
}
