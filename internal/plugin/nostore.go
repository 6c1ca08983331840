package plugin

import (
	"net/http"
	"reflect"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
)

// A CDN obeys these before Cache-Control.
var cachingHeaders = [...]string{"Cdn-Cache-Control", "Cloudflare-Cdn-Cache-Control", "Surrogate-Control", "Expires", "X-Accel-Expires"}

// forbidCaching undoes what a header directive says about caching the site's own
// pages. A CDN would otherwise serve one bot's refusal to every reader.
func forbidCaching(w http.ResponseWriter) {
	setNoStore(w.Header())
	if deferred := lastDeferredHeaders(w); deferred != nil {
		deferred.ResponseWriter = noStoreWriter{&caddyhttp.ResponseWriterWrapper{ResponseWriter: deferred.ResponseWriter}}
	}
}

func setNoStore(header http.Header) {
	// With no more than Caddy's own Server header, there is nothing to look for.
	if len(header) > 1 {
		for _, name := range cachingHeaders {
			delete(header, name)
		}
	}
	header["Cache-Control"] = []string{"no-store"}
}

var headersPackage = reflect.TypeFor[headers.Handler]().PkgPath()

// lastDeferredHeaders finds the writer through which a header block that is deferred,
// as any with a -Field is, has the last word. Its type is not exported; the field in it is.
func lastDeferredHeaders(w http.ResponseWriter) (last *caddyhttp.ResponseWriterWrapper) {
	for {
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if !wraps {
			return last
		}
		if kind := reflect.TypeOf(w); kind.Kind() == reflect.Pointer && kind.Elem().PkgPath() == headersPackage {
			if field := reflect.ValueOf(w).Elem().FieldByName("ResponseWriterWrapper"); field.IsValid() {
				last, _ = reflect.TypeAssert[*caddyhttp.ResponseWriterWrapper](field)
			}
		}
		w = wrapper.Unwrap()
	}
}

type noStoreWriter struct {
	*caddyhttp.ResponseWriterWrapper
}

func (w noStoreWriter) WriteHeader(status int) {
	setNoStore(w.Header())
	w.ResponseWriter.WriteHeader(status)
}
