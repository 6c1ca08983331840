// Package networktest writes small ASN databases.
package networktest

import (
	"bytes"
	"net"
	"os"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
)

// Write stores networks by their CIDR ranges, and returns the path.
func Write(t testing.TB, path string, networks map[string]network.Network) string {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Test-ASN", IncludeReservedNetworks: true, RecordSize: 24})
	must(err)
	for cidr, n := range networks {
		_, addresses, err := net.ParseCIDR(cidr)
		must(err)
		record := mmdbtype.Map{"autonomous_system_organization": mmdbtype.String(n.Name)}
		if n.Number != 0 {
			record["autonomous_system_number"] = mmdbtype.Uint32(n.Number)
		}
		must(tree.Insert(addresses, record))
	}
	var file bytes.Buffer
	_, err = tree.WriteTo(&file)
	must(err)
	must(os.WriteFile(path, file.Bytes(), 0o600))
	return path
}
