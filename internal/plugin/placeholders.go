package plugin

import (
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const placeholderPrefix = "http.gatekeeper."

// outcome is a judged visit as placeholders and logs show it. Nothing is formatted until it is asked for.
type outcome visit.Visit

var fieldNames = [...]string{"verdict", "reason", "kind", "name", "purpose", "proof", "rule", "id"}

// inert keeps a client's text from being a placeholder to a module that expands twice.
var inert = strings.NewReplacer("{", "(", "}", ")")

func (o *outcome) field(name string) (value string, ok bool) {
	switch name {
	case "verdict":
		return o.Outcome.String(), true
	case "reason":
		return o.Reason.String(), true
	case "kind":
		return o.Kind.String(), true
	case "name":
		return inert.Replace(text.Printable(o.Name)), true
	case "purpose":
		return o.Purpose.String(), true
	case "proof":
		return o.Proof.String(), true
	case "rule":
		return inert.Replace(text.Printable(o.Rule.Text)), true
	case "id":
		return o.ID.String(), true
	}
	return "", false
}

func (o *outcome) placeholder(key string) (any, bool) {
	if name, ours := strings.CutPrefix(key, placeholderPrefix); ours {
		return o.field(name)
	}
	return nil, false
}

// MarshalLogObject adds to the placeholders what replay cannot tell from the rest of a log line.
func (o *outcome) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	for _, name := range fieldNames {
		value, _ := o.field(name)
		enc.AddString(name, value)
	}
	if o.Pass != 0 {
		enc.AddString("pass", strconv.FormatUint(uint64(o.Pass), 10))
	}
	addIf := func(key string, set bool) {
		if set {
			enc.AddBool(key, true)
		}
	}
	addIf("signed", o.Signed)
	addIf("hearsay", o.Hearsay)
	addIf("proxied", o.Proxied)
	others := o.Reasons.Without(o.Reason)
	if others == 0 {
		return nil
	}
	return enc.AddArray("flags", zapcore.ArrayMarshalerFunc(func(enc zapcore.ArrayEncoder) error {
		for why := range others.All() {
			enc.AppendString(why.String())
		}
		return nil
	}))
}

// Every person who is simply served has one of these two outcomes.
var (
	directReader  = new(visit.Visit)
	proxiedReader = &visit.Visit{Request: visit.Request{Proxied: true}}

	readerPlaceholders caddy.ReplacerFunc = (*outcome)(directReader).placeholder
)

// publish shows the verdict to placeholders, matchers and the access log. It
// reports whether those refer to v, which then must not be used again.
func (in *inbound) publish(v *visit.Visit) (kept bool) {
	shown, placeholders := v, readerPlaceholders
	switch kept = v.Kind != agent.Person || v.Outcome != reason.Served || v.Pass != 0 || v.Hearsay; {
	case kept:
		placeholders = (*outcome)(v).placeholder
	case v.Proxied:
		shown = proxiedReader
	default:
		shown = directReader
	}
	ctx := in.request.Context()
	repl := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	if in.vars[judgedVar] == nil {
		repl.Map(placeholders)
	} else {
		// Of two gates the later one speaks, and only a set value outranks the first one's function.
		for _, name := range fieldNames {
			value, _ := (*outcome)(shown).field(name)
			repl.Set(placeholderPrefix+name, value)
		}
	}
	in.vars[visitVar], in.vars[judgedVar] = shown, true
	if in.server != nil && in.server.Logs != nil {
		ctx.Value(caddyhttp.ExtraLogFieldsCtxKey).(*caddyhttp.ExtraLogFields).Set(zap.Object("gatekeeper", (*outcome)(shown)))
	}
	return kept
}
