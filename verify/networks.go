package verify

import (
	"context"
	"fmt"
	"net/netip"
	"time"
)

// Networks is a set of address lists that prove nobody's name, such as a cloud's
// ranges or a blocklist. It is safe for concurrent use.
type Networks struct {
	v     *Verifier
	lists []*addressList
}

// Networks returns the lists at the given HTTP or HTTPS URLs and file paths. Nothing is read before
// its first use. It may be called at any time, and shares the lists of other open Networks.
func (v *Verifier) Networks(sources ...string) *Networks {
	n := &Networks{v: v}
	for _, source := range sources {
		f := networksFormat
		if isFile(source) {
			f = fileFormat
		}
		n.lists = append(n.lists, sourceAt(v, f, List{URL: source, Custom: true}))
	}
	return n
}

// ReadFiles reads those of the lists that are files, unless they are unchanged, and says which cannot be read.
func (n *Networks) ReadFiles(ctx context.Context, now time.Time) error {
	for _, list := range n.lists {
		if !list.file {
			continue
		}
		if err := list.read(ctx, *list.state.Load(), now); err != nil {
			return fmt.Errorf("the address list %s cannot be read: %w", list.URL, err)
		}
	}
	return nil
}

// Contains reports whether the last good copy of any list holds addr. It waits only for
// a list's first reading, until ctx ends or that has taken Options.Timeout.
func (n *Networks) Contains(ctx context.Context, addr netip.Addr, now time.Time) (listed bool) {
	n.v.jobs.await(ctx, func() *job {
		first := pollAll(n.lists, now)
		if listed = anyHolds(n.lists, plain(addr)); listed {
			return nil
		}
		return first
	})
	return listed
}

// Close lets the Verifier forget the lists. Call it once.
func (n *Networks) Close() {
	n.v.mu.Lock()
	defer n.v.mu.Unlock()
	for _, list := range n.lists {
		if list.users--; list.users == 0 {
			delete(n.v.sources, sourceKey{list.folder, list.List})
		}
	}
}
