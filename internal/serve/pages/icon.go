package pages

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"html"
	"net/http"
	"strconv"
	"strings"
	"time"

	"catalogsync/catalog"
)

// An SVG runs no script inside <img>. The sandbox sees to it that it runs none when opened by itself either.
const iconPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

const svgType = "image/svg+xml"

func (s site) icon(w http.ResponseWriter, request *http.Request) {
	var member catalog.Member
	if c := s.daemon.Catalog(request.PathValue("catalog")); c != nil {
		member, _ = c.Package(packageName(request))
	}
	if member.Package == nil {
		http.NotFound(w, request)
		return
	}
	tag := strconv.Quote(member.Digest())
	w.Header().Set("Content-Security-Policy", iconPolicy)
	// A sandboxed document could still show its author's links under our address, so it is saved, not shown.
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Cache-Control", "max-age=300")
	w.Header().Set("ETag", tag)
	if request.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified) // Spares the decoding of a CSV.
		return
	}
	data, mediaType := monogram(member.Name), svgType
	if icon, err := member.Icon(); err != nil {
		s.log.Warn("cannot read an icon", "package", member.Name, "error", err)
		w.Header().Del("ETag")
	} else if icon != nil {
		// A browser refuses an SVG that has anything before its XML declaration. No other image starts with a space.
		trimmed := bytes.TrimLeft(icon.Data, " \t\r\n")
		if sniffed := imageType(trimmed); sniffed != "" {
			data, mediaType = trimmed, sniffed
		}
	}
	w.Header().Set("Content-Type", mediaType)
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(data))
}

// monogram stands in for an icon that is missing or that no browser would draw.
func monogram(name string) []byte {
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 48 48"><rect width="48" height="48" rx="10" fill="hsl(%d,30%%,48%%)"/>`+
		`<text x="24" y="33" font-family="sans-serif" font-size="26" text-anchor="middle" fill="#fff">%s</text></svg>`,
		crc32.ChecksumIEEE([]byte(name))%360, html.EscapeString(strings.ToUpper(string([]rune(name)[:1]))))
}
