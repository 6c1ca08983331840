package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/addrlist"
)

// parseNetworksFile takes an empty list. An empty answer is a server's fault, but an owner may well empty a file.
func parseNetworksFile(body []byte, filter string) ([]netip.Prefix, error) {
	prefixes, err := addrlist.ParseNetworks(body, filter)
	if errors.Is(err, addrlist.ErrEmpty) {
		return nil, nil
	}
	return prefixes, err
}

// Networks is a set of address lists that prove nobody's name, such as a cloud's
// ranges or a blocklist. It is safe for concurrent use.
type Networks struct {
	v     *Verifier
	lists []*remoteList
}

// Networks returns the lists at the given HTTP or HTTPS URLs and file paths. Nothing is read before
// its first use. It may be called at any time, and shares the lists of other open Networks.
func (v *Verifier) Networks(sources ...string) *Networks {
	v.registering.Lock()
	defer v.registering.Unlock()
	n := &Networks{v: v}
	for _, source := range sources {
		n.lists = append(n.lists, v.networksAt(source))
	}
	v.networks[n] = true
	return n
}

func (v *Verifier) networksAt(source string) *remoteList {
	for open := range v.networks {
		for _, list := range open.lists {
			if list.url == source {
				return list
			}
		}
	}
	f := listFormat
	f.folder, f.parse = "networks", tableParser(addrlist.ParseNetworks)
	if isFile(source) {
		f.parse = tableParser(parseNetworksFile)
	}
	return ownersRemote(v, f, source, "it matches nobody")
}

// ReadFiles reads those of the lists that are files, unless they are unchanged, and says which cannot be read.
func (n *Networks) ReadFiles(ctx context.Context, now time.Time) error {
	for _, list := range n.lists {
		if !list.format.local {
			continue
		}
		state := *list.state.Load()
		if err := list.download(ctx, &state); err != nil {
			return fmt.Errorf("the address list %s cannot be read: %w", list.url, err)
		}
		state.err, state.attempt, state.fetched, state.due = nil, nil, now, now.Add(list.format.refresh)
		list.publish(state)
	}
	return nil
}

// Contains reports whether the last good copy of any list holds addr. It waits only for
// a list's first reading, until ctx ends or that has taken Options.Timeout.
func (n *Networks) Contains(ctx context.Context, addr netip.Addr, now time.Time) bool {
	addr = plain(addr)
	budget := budget{jobs: n.v.jobs}
	for {
		var first pending
		for _, list := range n.lists {
			state := list.poll(now)
			attempt := state.firstAttempt()
			// The attempt may have ended since the poll.
			if state = list.state.Load(); state.value != nil && state.value.Contains(addr) {
				return true
			}
			first = cmp.Or(first, attempt)
		}
		if !budget.wait(ctx, first, nil) {
			return false
		}
	}
}

// Close lets the Verifier forget the lists.
func (n *Networks) Close() {
	n.v.registering.Lock()
	defer n.v.registering.Unlock()
	delete(n.v.networks, n)
}

// readFile is get for a file, with the file's date and size as its validator.
func readFile(path string, maxSize int64, held validators) (response, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return response{}, err
	case !info.Mode().IsRegular():
		return response{}, errors.New("it is not a regular file")
	case info.Size() > maxSize:
		return response{}, fmt.Errorf("the file is larger than %s", humanize.IBytes(uint64(maxSize)))
	}
	current := validators{ETag: fmt.Sprint(info.ModTime().UnixNano(), info.Size())}
	if current == held {
		return response{unchanged: true}, nil
	}
	body, err := os.ReadFile(path)
	return response{body: body, validators: current}, err
}
