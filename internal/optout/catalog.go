package optout

import (
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// For returns [Append] for the catalogue's bots of these purposes, or nil if there are no purposes.
// A bot that the file names, by any of the names that it obeys, keeps that group.
func For(catalog *agent.Catalog, purposes []agent.Purpose) func(file []byte) ([]byte, error) {
	if len(purposes) == 0 {
		return nil
	}
	return func(file []byte) ([]byte, error) {
		// The catalogue's sources change while it runs.
		own, wanted := rules.Parse(file), catalog.OptOutTokens(purposes)
		for _, entry := range catalog.Entries() {
			if slices.ContainsFunc(entry.RobotsNames, own.Names) {
				wanted = slices.DeleteFunc(wanted, func(token string) bool { return token == entry.RobotsNames[0] })
			}
		}
		return Append(file, wanted)
	}
}
