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

// resolve returns the values of one type at name, following aliases, which is
// how RFC 2317 delegates reverse zones. No values and no error is a clear no.
func (c *Client) resolve(ctx context.Context, name string, kind uint16) ([]string, time.Duration, error) {
	ttl := time.Duration(math.MaxInt64)
	for range maxAliases + 1 {
		reply, err := c.query(ctx, name, kind)
		if err != nil {
			return nil, 0, err
		}
		values := map[uint16][]string{}
		for _, record := range reply.Answer {
			// Records of other names prove nothing about this one.
			if h := record.Header(); strings.EqualFold(h.Name, name) && (h.Rrtype == kind || h.Rrtype == dns.TypeCNAME) {
				values[h.Rrtype], ttl = append(values[h.Rrtype], dns.Field(record, 1)), min(ttl, seconds(h.Ttl))
			}
		}
		switch {
		case values[kind] != nil:
			return values[kind], ttl, nil
		case values[dns.TypeCNAME] == nil:
			return nil, min(ttl, negativeTTL(reply)), nil
		}
		// A resolver may stop at an alias. So its target is asked for by name,
		// and a reply which merely ends early is not taken for a no.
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
