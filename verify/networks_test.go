package verify

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (w *world) wantListed(n *Networks, ip string, want bool) {
	w.t.Helper()
	if got := n.Contains(w.t.Context(), netip.MustParseAddr(ip), w.now()); got != want {
		w.t.Fatalf("%s: listed = %v", ip, got)
	}
}

// refresh lets the lists come due, and has them read again.
func (w *world) refresh(n *Networks) {
	w.pass(listFormat.refresh)
	n.Contains(w.t.Context(), netip.Addr{}, w.now())
	w.settle()
}

func TestNetworksAreSharedRefreshedAndStored(t *testing.T) {
	const url = "http://lists.example/cloud"
	w := newWorld(t, func(o *Options) { o.NoCatalogDownloads = true })
	w.serve("/cloud", respond("192.0.2.0/24\n224.0.0.0/3"))
	old := w.Networks(url)
	w.wantDownloads(0)
	w.wantListed(old, "::ffff:"+genuine, true)
	n := w.Networks(url)
	old.Close()
	w.wantListed(n, genuine, true)
	w.wantListed(n, forged, false)
	w.wantDownloads(1)

	w.serve("/cloud", respond("203.0.113.0/24\n224.0.0.0/3"))
	w.refresh(n)
	w.wantListed(n, genuine, false)
	w.serve("/cloud", hang)
	w.restart()
	n = w.Networks(url)
	w.wantListed(n, forged, true)
	// A renewal that hangs holds nobody up.
	w.pass(day)
	w.wantListed(n, genuine, false)
}

func TestAListThatCannotBeHadMatchesNobody(t *testing.T) {
	w := newWorld(t, impatient)
	w.serve("/silent", hang)
	w.wantListed(w.Networks("http://lists.example/silent"), genuine, false)

	w = newWorld(t)
	w.serve("/good", respond(forged))
	n := w.Networks("http://lists.example/gone?token=secret", t.TempDir(), "http://lists.example/good")
	w.wantListed(n, genuine, false)
	w.wantListed(n, forged, true)
	failed := w.Health(t.Context(), false).Sources
	if len(failed) != 2 || failed[1].Source != "http://lists.example/gone?token=" || !strings.Contains(failed[1].Err.Error(), "404") {
		t.Errorf("got %+v", failed)
	}
	if n.Close(); len(w.Health(t.Context(), false).Sources) != 0 {
		t.Error("a closed list is still reported")
	}
}

func TestAFileIsFollowedEvenOffline(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Offline = true })
	path := filepath.Join(t.TempDir(), "blocked 100%.txt")
	n := w.Networks(path, "http://lists.example/cloud")
	w.wantListed(n, genuine, false)
	for _, step := range []struct {
		content        string
		listed, failed bool
	}{{genuine, true, false}, {"192.0.2.300", true, true}, {"partner.example", true, true}, {"# nobody", false, false}} {
		if err := os.WriteFile(path, []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		w.refresh(n)
		w.wantListed(n, genuine, step.listed)
		if failed := w.Health(t.Context(), true).Sources; (len(failed) == 1 && failed[0].HasCopy) != step.failed {
			t.Errorf("%s: got %+v", step.content, failed)
		}
	}
	w.wantDownloads(0)
	w.wantQueries(0)
}
