package decide

import (
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Facts are all that is known of one request before it is answered. They hold no pointer, so
// nothing can be changed through them.
type Facts struct {
	Client  Client
	Request Request
	Robots  Robots
	Memory  Memory
	// Claims are its grounds to be spared. Lapsed are those that a limit has taken from it.
	Claims, Lapsed Claims
}

// Client is who asks.
type Client struct {
	Kind    agent.Kind
	Purpose agent.Purpose
	Proof   verify.Proof
	// CheckFailed is set if Proof is unknown because a check failed just now,
	// and ClientsFault if other checks succeed meanwhile.
	CheckFailed, ClientsFault bool

	HasAddress     bool // one of its own, and not a proxy's
	NoReverseDNS   bool
	Blank          bool // it sent no User-Agent
	CallsItselfBot bool
	Identified     bool // somebody answers for it
	// Accountable is set for a crawler whose name and contact can be believed, which the limits of scraping leave alone.
	Accountable  bool
	MayBeBrowser bool
	Disguised    bool // it does not look like the browser that it names
}

// Trusted reports whether the name is proved, or may well be true and could not be checked.
func (c *Client) Trusted() bool { return c.Proof == verify.Verified || c.Proof == verify.Unknown }

// Unchecked reports whether nothing but our own failure keeps the name from being proved.
func (c *Client) Unchecked() bool { return c.Proof == verify.Unknown && !c.ClientsFault }

// UnverifiedCrawler leaves out those at a proxy's address, which cannot be checked or counted.
func (c *Client) UnverifiedCrawler() bool {
	return c.Kind == agent.Crawler && c.Proof != verify.Verified && c.HasAddress
}

// Request is what it asks for.
type Request struct {
	Open     bool // the path is open to all
	Override Override
	Trap     bool
	Probe    bool

	Reads      bool // by GET or HEAD
	Navigation bool // a browser will show the answer, so a button in it can be pressed
	Form       bool // a browser sends what a person has entered
	Page       bool // nothing in it says that it is for anything else
	File       bool // it is a download, and no picture, sound or the like
	Costly     bool // it is a download that the server makes for each request, whatever else it claims to be
	Recent     bool // it is for one of the client's last few pages, as when it reloads or polls
	// MayBeDownload is set for a navigation that may be a download link's, which cannot show the button.
	MayBeDownload bool
	// InRun is set if a page would add to the client's run, as it comes with no sign of a reader.
	InRun bool
	// Unwitting is set if somebody else may have caused it, as by a link or a picture's tag.
	Unwitting bool
}

// Override is the owner's word on a request.
type Override uint8

// The overrides.
const (
	NoOverride Override = iota
	Allowed
	Denied
	Challenged
)

// Robots is what the site's robots.txt says of the request.
type Robots struct {
	// Unavailable is set if the file cannot be asked for just now.
	Unavailable bool
	// ReadsHidden is set if a crawler may have read the file without the gate seeing it.
	ReadsHidden bool

	Named bool   // a group names the client
	Own   Ruling // of that group, or else of the one that would bind it as a crawler
	Star  Ruling // of the group for *
	// Use is the line, if any, that refuses the use that the crawler exists for.
	Use rules.Rule
	// Pace is the line that sets the client's pace, and Interval the time between pages that it asks for.
	Pace     rules.Rule
	Interval time.Duration
}

// Ruling is what one group says of a URL.
type Ruling struct {
	Closed bool
	Rule   rules.Rule
	// Honest is set if a crawler that tries to obey might have taken the URL for open,
	// and Recent if that is because it was open within the last day.
	Honest, Recent bool
}

// Memory is what is remembered of the address and the site.
type Memory struct {
	Ban        Ban
	ReadRobots bool // the client has read robots.txt within a day
	// Reached holds the reasons of the limits and the pace that the client has reached.
	Reached reason.Set
	// Browsers is the state of the lane that a browser is in.
	Browsers Lane
	// LaneFull is set for a program whose lane has had all that it allows.
	LaneFull bool
}

// Ban is the kind of ban that an address is under.
type Ban uint8

// The kinds of ban.
const (
	NoBan Ban = iota
	BanForStrikes
	BanForTrap
	BanByHand
)

// Lane is how a lane of browsers stands towards one of them.
type Lane uint8

// The states of a lane.
const (
	Calm    Lane = iota
	Sampled      // it is full, and this is one of the few who are asked to show whether it holds a crowd
	Swarm
)

// Policy is the owner's part in a decision.
type Policy struct {
	Observe bool
	Actions [reason.Count]reason.Action
	// Explicit holds the reasons that an `on` line names.
	Explicit reason.Set
	// HeavyForAll is set if the owner has made heavy block, so that it binds more than crawlers.
	HeavyForAll bool
}
