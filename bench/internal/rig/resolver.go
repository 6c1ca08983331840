package rig

import (
	"fmt"
	"net"
	"sync/atomic"

	"github.com/miekg/dns"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Resolver confirms Googlebot's addresses, and denies that any other name exists.
type Resolver struct {
	Silent  atomic.Bool
	Queries atomic.Int64

	server  *dns.Server
	records map[string]dns.RR
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: 3600}
}

func startResolver() (*Resolver, error) {
	r := &Resolver{records: map[string]dns.RR{}}
	for i := range traffic.Crawlers {
		address, name := traffic.GoogleAddress(i), fmt.Sprintf("crawl-%d.googlebot.com.", i)
		reverse, err := dns.ReverseAddr(address)
		if err != nil {
			return nil, err
		}
		r.records[reverse] = &dns.PTR{Hdr: header(reverse, dns.TypePTR), Ptr: name}
		r.records[name] = &dns.A{Hdr: header(name, dns.TypeA), A: net.ParseIP(address)}
	}
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	started := make(chan error, 2)
	r.server = &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(r.answer), NotifyStartedFunc: func() { started <- nil }}
	go func() { started <- r.server.ActivateAndServe() }()
	return r, <-started
}

func (r *Resolver) answer(w dns.ResponseWriter, query *dns.Msg) {
	r.Queries.Add(1)
	if r.Silent.Load() {
		return
	}
	reply, question := new(dns.Msg).SetReply(query), query.Question[0]
	reply.RecursionAvailable = true
	record, exists := r.records[dns.CanonicalName(question.Name)]
	if !exists {
		reply.Rcode = dns.RcodeNameError
	}
	if exists && record.Header().Rrtype == question.Qtype {
		reply.Answer = []dns.RR{record}
	} else {
		reply.Ns = []dns.RR{&dns.SOA{Hdr: header(".", dns.TypeSOA), Ns: "ns.test.", Mbox: "owner.test.", Minttl: 300}}
	}
	_ = w.WriteMsg(reply) // to the gate, a lost reply is a time-out
}
