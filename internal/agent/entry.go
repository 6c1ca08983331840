package agent

import "github.com/caddygatekeeper/caddy-gatekeeper/verify"

// Entry is one bot of a [Catalog]. It is shared between requests and must not be changed.
type Entry struct {
	Name     string  `toml:"name"`
	Operator string  `toml:"operator"`
	Purpose  Purpose `toml:"purpose"`

	// RobotsNames are the robots.txt groups that the bot follows: its own first,
	// then those that even an unproved claim is judged by. It is never empty.
	RobotsNames []string `toml:"robots"`
	// FallbackNames are other operators' groups that the bot follows when no group has one of
	// its RobotsNames. Nothing refutes such a bot, so only a verified one may be granted them.
	FallbackNames []string `toml:"fallbacks"`
	// TrainingToken is the robots.txt name by which a site refuses AI training on what the bot has crawled.
	TrainingToken string `toml:"training_token"`
	// AlsoAllowedAs are groups that may grant a URL but never refuse one.
	AlsoAllowedAs []string `toml:"also_allowed_as"`
	// IgnoresStar is set where the operator documents that the * group does not apply.
	IgnoresStar bool `toml:"ignores_star"`

	// Methods are the ways in which the bot proves its name.
	verify.Methods `toml:"-"`

	// Custom is set if a crawler block names the bot.
	Custom bool `toml:"-"`
}

// Verifiable reports whether the bot has any way to prove its name.
func (e *Entry) Verifiable() bool {
	return len(e.DNS)+len(e.Addresses)+len(e.Lists)+len(e.SignatureAgents)+len(e.CustomSignatureAgents) > 0
}

// Refutable reports whether one of them is complete.
func (e *Entry) Refutable() bool {
	return e.DNSComplete || e.DNSCompleteIPv4Only || e.AddressesComplete || e.ListsComplete
}
