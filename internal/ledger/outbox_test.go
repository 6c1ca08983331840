package ledger

import (
	"net/netip"
	"testing"
)

func TestNeighboursOnOneSiteShareNoLock(t *testing.T) {
	out, used := new(outbox), map[*outboxShard]bool{}
	for n := range 256 {
		used[out.shard(ScopeOf("example.com").Address(netip.AddrFrom4([4]byte{192, 0, 2, byte(n)})))] = true
	}
	if len(used) != outboxShards {
		t.Errorf("a /24 uses %d shards, want %d", len(used), outboxShards)
	}
}
