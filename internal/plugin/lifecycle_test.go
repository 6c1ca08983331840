package plugin

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
)

func TestTheVerifierLivesAsLongAsARunningAppUsesIt(t *testing.T) {
	server := dnstest.Start(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	provision := func(timeout time.Duration) *App {
		a := &App{Store: Store{Type: MemoryStore}, log: newLogbook(zap.NewNop())}
		a.ProofOptions = ProofOptions{Resolvers: []string{server.Addr()}, CatalogDownloads: new(bool), VerifyTimeout: policy.Duration(timeout)}
		must(a.inherit(runningApp.Load()))
		t.Cleanup(func() { must(a.Cleanup()) })
		return a
	}
	// A verifier that is closed reads no new list.
	expect := func(when string, a *App, want bool) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "list.txt")
		must(os.WriteFile(file, []byte("203.0.113.7\n"), 0o600))
		if got := a.directory.Verifier.Networks(file).Contains(t.Context(), netip.MustParseAddr("203.0.113.7"), time.Now()); got != want {
			t.Errorf("%s: the verifier works: %t, want %t", when, got, want)
		}
	}

	first := provision(time.Minute)
	must(first.Start())
	must(provision(time.Minute).Cleanup())
	expect("after a reload that failed to provision", first, true)

	failed := provision(time.Hour)
	must(failed.Start())
	must(failed.Cleanup())
	expect("after a reload that failed to start", runningApp.Load(), true)
	expect("that reload's own", failed, false)

	second := provision(time.Minute)
	must(second.Start())
	must(first.Cleanup())
	if second.directory != first.directory || second.process != first.process {
		t.Error("a reload with the same settings did not keep the state")
	}
	expect("after a reload", second, true)

	must(second.Cleanup())
	expect("after the last app", second, false)
}

func TestAStoreThatCannotBeOpenedAtTheStartLeavesTheOldOneInUse(t *testing.T) {
	core, logged := observer.New(zap.ErrorLevel)
	start := func(store Store) *App {
		a := &App{Store: store, log: newLogbook(zap.New(core))}
		a.ProofOptions = ProofOptions{Resolvers: []string{dnstest.Start(t).Addr()}, CatalogDownloads: new(bool)}
		if err := errors.Join(a.inherit(runningApp.Load()), a.Start()); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = a.Cleanup() })
		return a
	}
	file := Store{Type: FileStore, Path: filepath.Join(t.TempDir(), "ledger.db")}
	gone := filepath.Join(t.TempDir(), "gone.pem")
	start(file)
	a := start(Store{Type: RedisStore, URL: "rediss://127.0.0.1:1?ca=" + url.QueryEscape(gone)})
	if a.process.store != file || logged.FilterMessageSnippet("keeps the store").Len() != 1 {
		t.Errorf("the store is %+v, and the log has %v", a.process.store, logged.All())
	}
}
