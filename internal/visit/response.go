package visit

import (
	"net/http"
	"path"
	"strings"
	"time"
)

// Response is what the client was sent.
type Response struct {
	Status      int   // zero if it was not watched, as for a reader's page
	Bytes       int64 // likewise
	ContentType string
	PassIssued  bool          // it answered a press of the continue button with a pass
	Took        time.Duration // until the site had sent all of it
	// SiteTime is how long the site took to its first byte, or what a log gives. Zero means that it is not known.
	SiteTime time.Duration

	// Superseded is set if a later gate judged the request too, and so speaks for it in the report.
	Superseded bool
	// Uncounted is set if the site served no page: a later gate refused it, or it was the dashboard's.
	Uncounted bool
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
		return !assetSubtypes[subtype]
	}
	return true
}

// Redirected reports whether the client was sent on to another URL.
func (r *Response) Redirected() bool { return r.Status/100 == 3 && r.Status != http.StatusNotModified }

// GotHTML reports whether the client read an HTML page, not an error or a redirect.
func (v *Visit) GotHTML() bool {
	if v.Status >= http.StatusMultipleChoices {
		return false
	}
	if v.ContentType == "" {
		return v.Partial && htmlEndings[v.ending()]
	}
	if strings.HasPrefix(v.ContentType, usualHTML) {
		return true
	}
	_, subtype := mediaType(v.ContentType)
	// Asked for in several ranges, a page comes as byteranges, which hides its own type.
	return subtype == "html" || subtype == "xhtml+xml" || subtype == "byteranges" && !v.ForFile()
}

func mediaType(contentType string) (kind, subtype string) {
	contentType, _, _ = strings.Cut(contentType, ";")
	kind, subtype, _ = strings.Cut(strings.ToLower(strings.TrimSpace(contentType)), "/")
	return kind, subtype
}

// ForAsset reports whether the URL ends like an image, style, script, font or media file.
func (r *Request) ForAsset() bool { return assetEndings[r.ending()] }

func (r *Request) ending() string {
	name, _, _ := strings.Cut(r.Target, "?")
	return strings.ToLower(path.Ext(name))
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	assetSubtypes = setOf(`css javascript x-javascript ecmascript wasm vtt ogg font-woff font-woff2 font-sfnt x-font-woff
		x-font-ttf x-font-otf x-font-opentype vnd.ms-fontobject vnd.apple.mpegurl x-mpegurl dash+xml manifest+json`)
	assetEndings = setOf(`.png .jpg .jpeg .gif .webp .avif .svg .ico .bmp .jxl .css .js .mjs .map .wasm .woff .woff2 .ttf .otf .eot
		.mp3 .mp4 .m4a .m4s .m4v .m3u8 .mpd .ts .ogg .opus .wav .flac .webm .mov .vtt .webmanifest`)
	htmlEndings = map[string]bool{"": true, ".html": true, ".htm": true, ".xhtml": true, ".php": true, ".aspx": true, ".jsp": true}
)
