package rdns

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	maxAliases = 8
	// defaultNegativeTTL applies when a denial carries no SOA record.
	defaultNegativeTTL = 5 * time.Minute
)

// resolve returns the records of one type at name, following aliases, which is
// how RFC 2317 delegates reverse zones. No records and no error is a clear no.
func (c *Client) resolve(ctx context.Context, name string, kind uint16) ([]dns.RR, time.Duration, error) {
	ttl := time.Duration(math.MaxInt64)
	var reply *dns.Msg
	for range maxAliases + 1 {
		records, alias := ownedBy(reply, name, kind)
		// A resolver may stop at an alias. Its target is then asked for by name,
		// so that a reply which merely ends early is not taken for a no.
		if records == nil && alias == nil {
			var err error
			if reply, err = c.query(ctx, name, kind); err != nil {
				return nil, 0, err
			}
			records, alias = ownedBy(reply, name, kind)
		}
		switch {
		case records != nil:
			for _, record := range records {
				ttl = min(ttl, seconds(record.Header().Ttl))
			}
			return records, ttl, nil
		case alias == nil:
			return nil, min(ttl, negativeTTL(reply)), nil
		}
		name, ttl = alias.Target, min(ttl, seconds(alias.Hdr.Ttl))
	}
	return nil, 0, errors.New("too many aliases")
}

// ownedBy ignores records of other names, which prove nothing about this one.
func ownedBy(reply *dns.Msg, name string, kind uint16) (records []dns.RR, alias *dns.CNAME) {
	if reply == nil {
		return nil, nil
	}
	for _, record := range reply.Answer {
		if !strings.EqualFold(record.Header().Name, name) {
			continue
		}
		if cname, ok := record.(*dns.CNAME); ok {
			alias = cname
		} else if record.Header().Rrtype == kind {
			records = append(records, record)
		}
	}
	return records, alias
}

// negativeTTL follows RFC 2308, section 5.
func negativeTTL(reply *dns.Msg) time.Duration {
	for _, record := range reply.Ns {
		if soa, ok := record.(*dns.SOA); ok {
			return seconds(min(soa.Hdr.Ttl, soa.Minttl))
		}
	}
	return defaultNegativeTTL
}

func seconds(ttl uint32) time.Duration { return time.Duration(ttl) * time.Second }
