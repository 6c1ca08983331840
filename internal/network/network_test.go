package network_test

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network/networktest"
)

var cloud = network.Network{Number: 4_200_000_000, Name: "Example Cloud"}

func TestAChangedFileIsReadAgainAndABrokenOneIsNot(t *testing.T) {
	path := networktest.Write(t, filepath.Join(t.TempDir(), "asn.mmdb"), map[string]network.Network{"192.0.2.0/24": cloud})
	db, err := network.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	knows := func(address string, want network.Network) {
		t.Helper()
		if got := db.Lookup(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s is in %v, want %v", address, got, want)
		}
	}
	knows("::ffff:192.0.2.7", cloud)
	knows("2001:db8::1", network.Network{})

	networktest.Write(t, path, map[string]network.Network{"2001:db8::/32": cloud})
	if err := db.Refresh(); err != nil {
		t.Fatal(err)
	}
	knows("192.0.2.7", network.Network{})

	if err := os.Truncate(path, 100); err != nil || db.Refresh() == nil {
		t.Errorf("half a file was taken (%v)", err)
	}
	knows("2001:db8::1", cloud)
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	dir := t.TempDir()
	whole, err := os.ReadFile(networktest.Write(t, filepath.Join(dir, "whole"), map[string]network.Network{"192.0.2.0/24": cloud}))
	if err != nil {
		t.Fatal(err)
	}
	networktest.Write(t, filepath.Join(dir, "countries"), map[string]network.Network{"192.0.2.0/24": {Name: "Iceland"}})
	for name, data := range map[string][]byte{"empty": nil, "cut": whole[:len(whole)/2], "damaged": append(bytes.Repeat([]byte{0xff}, 60), whole[60:]...)} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, cause := range map[string]string{
		"missing": "no such file", "empty": "no whole .mmdb", "cut": "no whole .mmdb", "damaged": "is damaged", "countries": "an ASN database",
	} {
		if _, err := network.Open(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzNumber(f *testing.F) {
	f.Add("as64496")
	f.Add("4294967296")
	f.Fuzz(func(t *testing.T, text string) {
		var n, again network.Number
		if n.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(n.String())) != nil || again != n) {
			t.Errorf("%q is %v, and then %v", text, n, again)
		}
	})
}
