package rdns

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	maxAliases = 8
	// defaultNegativeTTL applies when a denial carries no SOA record.
	defaultNegativeTTL = 5 * time.Minute
)

// resolve returns the values of one type at name, following aliases, which is
// how RFC 2317 delegates reverse zones. No values and no error is a clear no.
func (c *Client) resolve(ctx context.Context, name string, kind uint16) ([]string, time.Duration, error) {
	reply, ttl := new(dns.Msg), time.Duration(math.MaxInt64)
	// Records of other names prove nothing about this one.
	relevant := func(record dns.RR) bool {
		h := record.Header()
		return strings.EqualFold(h.Name, name) && (h.Rrtype == kind || h.Rrtype == dns.TypeCNAME)
	}
	for range maxAliases + 1 {
		// A resolver may stop at an alias. Its target is then asked for by name,
		// so that a reply which merely ends early is not taken for a no.
		if !slices.ContainsFunc(reply.Answer, relevant) {
			var err error
			if reply, err = c.query(ctx, name, kind); err != nil {
				return nil, 0, err
			}
		}
		values := map[uint16][]string{}
		for _, record := range reply.Answer {
			if h := record.Header(); relevant(record) {
				values[h.Rrtype], ttl = append(values[h.Rrtype], dns.Field(record, 1)), min(ttl, seconds(h.Ttl))
			}
		}
		switch {
		case values[kind] != nil:
			return values[kind], ttl, nil
		case values[dns.TypeCNAME] == nil:
			return nil, min(ttl, negativeTTL(reply)), nil
		}
		name = values[dns.TypeCNAME][0]
	}
	return nil, 0, errors.New("too many aliases")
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
