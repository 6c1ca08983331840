package traffic

import "net/netip"

// Newcomers never repeat an address or a User-Agent. Half are browsers. Of the bots, half are
// always refused, and none makes a claim that needs DNS. So many of the others soon make a swarm.
var Newcomers = Mix(newPerson, namedBot, newPerson, namelessBot, newPerson, library, newPerson, DisallowedBot)

// Flood never repeats an address, and leaves a trace in each table that the gate keeps.
var Flood = Mix(
	newPerson, overIPv6(newPerson), newPerson, namedBot, namelessBot, library, overIPv6(namedBot), robotsReader,
	DisallowedBot, overIPv6(DisallowedBot), trappedBot, helper, newPacedBot, newForgery,
)

func newPerson(i int) Request {
	r := Person(i)
	r.Agent, r.Address, r.Want = chrome(number(i/256)+"."+number(i%256)), newIPv4(i), limited
	return r
}

// swarm is Chrome, with one request from each address, each for another page below path.
func swarm(path string) Source {
	return func(i int) Request {
		r := Person(i)
		r.Target, r.Address, r.Want = path+number(i), newIPv4(People+i), forbidden("swarm")
		return r
	}
}

// The swarms that are measured.
var (
	SwarmOnOpenPages       = swarm("/archive/")
	SwarmOnDisallowedPages = swarm("/print/")
)

func namedBot(i int) Request {
	name := "Acme" + number(i)
	return bot(i, "Mozilla/5.0 (compatible; "+name+"Bot/1.0; +https://"+name+".example/bot)", newIPv4(i), limited)
}

func namelessBot(i int) Request {
	return bot(i, "crawler"+number(i)+" bot", newIPv4(i), forbidden("unidentified"))
}

func library(i int) Request { return bot(i, "python-requests/2."+number(i), newIPv4(i), limited) }

// DisallowedBot is a GPTBot without proof, at a new address.
func DisallowedBot(i int) Request {
	return bot(i, gptbot("1."+number(i)), newIPv4(i), forbidden("disallowed"))
}

func robotsReader(i int) Request {
	r := namedBot(i)
	r.Target, r.Want = "/robots.txt", served
	return r
}

func trappedBot(i int) Request {
	r := namedBot(i)
	r.Target, r.Want = Trap, forbidden("trapped")
	return r
}

func helper(i int) Request {
	r := bot(i, "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", newIPv4(i), limited)
	r.Target = "/private/" + number(i)
	return r
}

func newPacedBot(i int) Request {
	r := PacedBot(i)
	r.Address = newIPv4(i)
	return r
}

func newForgery(i int) Request {
	r := ForgedGooglebot(i)
	r.Address = newIPv4(i)
	return r
}

func overIPv6(s Source) Source {
	return func(i int) Request {
		r := s(i)
		r.Address = newIPv6(i)
		return r
	}
}

// InOneNetwork moves each request to another /64 of one /48.
func InOneNetwork(s Source) Source {
	return func(i int) Request {
		r := s(i)
		r.Address = netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 6: byte(i >> 8), 7: byte(i), 15: 1}).String()
		return r
	}
}

// OnInventedHosts gives each request a Host of its own.
func OnInventedHosts(s Source) Source {
	return func(i int) Request {
		r := s(i)
		r.Host = "made-up-" + number(i) + ".test"
		return r
	}
}
