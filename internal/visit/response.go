package visit

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/overload"
)

// Response is what the client was sent.
type Response struct {
	Status      int // zero stands for 200
	Bytes       int64
	ContentType string
	Attachment  bool // it is to be saved, not shown
	Compressed  bool
	PassIssued  bool          // it answered a press of the continue button with a pass
	Took        time.Duration // until the site had sent all of it
	// SiteTime is how long the site took to its first byte, or what a log gives. Zero means that it is not known.
	SiteTime time.Duration

	// Superseded is set if a later gate judged the request too, and so speaks for it in the report.
	Superseded bool
	// Uncounted is set if the site served no page: a later gate refused it, or it was the dashboard's.
	Uncounted bool

	place overload.Ticket
}

// Hold keeps the request's place at the site until its first byte, or until Release.
func (r *Response) Hold(place overload.Ticket) { r.place = place }

// Release frees the place of a request that ended without a first byte.
func (r *Response) Release() {
	if r.place != (overload.Ticket{}) {
		r.place.Done(time.Now(), false)
		r.place = overload.Ticket{}
	}
}

// FirstByte notes the start of the response to a request that the site was handed at sent. Only the first final status counts.
func (v *Visit) FirstByte(status int, header http.Header, sent time.Time) {
	if v.SiteTime != 0 || status < http.StatusOK && status != http.StatusSwitchingProtocols {
		return
	}
	v.Status, v.SiteTime = status, max(time.Since(sent), 1)
	if contentType := header["Content-Type"]; len(contentType) > 0 {
		v.ContentType = contentType[0]
	}
	disposition := header["Content-Disposition"]
	v.Attachment, v.Compressed = len(disposition) > 0 && strings.HasPrefix(disposition[0], "attachment"), len(header["Content-Encoding"]) > 0
	// An error that comes at once says nothing of how long a page takes.
	v.place.Done(sent.Add(v.SiteTime), v.Method == http.MethodGet && status < http.StatusInternalServerError && v.GotHTML())
	v.place = overload.Ticket{}
}

// usualHTML spares most pages the parsing of their type.
const usualHTML = "text/html"

// GotPage reports whether the response is anything but an image, style, script,
// font or media file. With no Content-Type, as on a 304, the URL's ending decides.
func (v *Visit) GotPage() bool {
	if v.ContentType == "" {
		return !v.ForAsset()
	}
	if strings.HasPrefix(v.ContentType, usualHTML) {
		return true
	}
	kind, subtype := mediaType(v.ContentType)
	switch kind {
	case "image", "font", "audio", "video":
		return false
	case "text", "application":
		return !slices.Contains(assetSubtypes, subtype)
	}
	return true
}

// Redirected reports whether the client was sent on to another URL.
func (r *Response) Redirected() bool { return r.Status/100 == 3 && r.Status != http.StatusNotModified }

// GotHTML reports whether the response is an HTML document to be shown, whatever its status.
func (v *Visit) GotHTML() bool {
	switch {
	case v.Attachment:
		return false
	case v.ContentType == "":
		return v.Partial && slices.Contains(htmlEndings, v.ending())
	case strings.HasPrefix(v.ContentType, usualHTML):
		return true
	}
	_, subtype := mediaType(v.ContentType)
	// Asked for in several ranges, a page comes as byteranges, which hides its own type.
	return subtype == "html" || subtype == "xhtml+xml" || subtype == "byteranges" && slices.Contains(htmlEndings, v.ending())
}

func mediaType(contentType string) (kind, subtype string) {
	contentType, _, _ = strings.Cut(contentType, ";")
	kind, subtype, _ = strings.Cut(strings.ToLower(strings.TrimSpace(contentType)), "/")
	return kind, subtype
}

// ForAsset reports whether the URL ends like an image, style, script, font or media file.
func (r *Request) ForAsset() bool { return exempt.IsAsset(r.ending()) }

func (r *Request) ending() string {
	name, _, _ := strings.Cut(r.Target, "?")
	return strings.ToLower(path.Ext(name))
}

var (
	assetSubtypes = strings.Fields(`css javascript x-javascript ecmascript wasm vtt ogg font-woff font-woff2 font-sfnt x-font-woff
		x-font-ttf x-font-otf x-font-opentype vnd.ms-fontobject vnd.apple.mpegurl x-mpegurl dash+xml manifest+json`)
	htmlEndings = []string{"", ".html", ".htm", ".xhtml", ".php", ".aspx", ".jsp"}
)
