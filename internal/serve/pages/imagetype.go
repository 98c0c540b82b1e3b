package pages

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	_ "image/gif" // These three register their formats.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// imageType goes by the bytes, since the declared type is often wrong and could be text/html. It is empty for what no browser would draw.
func imageType(data []byte) string {
	sniffed := http.DetectContentType(data)
	switch {
	case strings.HasPrefix(sniffed, "image/") && !isBrokenBitmap(data):
		return sniffed
	case isSVG(data):
		return svgType
	}
	return ""
}

// isBrokenBitmap gives the benefit of the doubt to other formats, and to an image that would take much memory to decode.
func isBrokenBitmap(data []byte) bool {
	const mostPixels = 1 << 20
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && int64(size.Width)*int64(size.Height) <= mostPixels {
		_, _, err = image.Decode(bytes.NewReader(data))
	}
	return err != nil && !errors.Is(err, image.ErrFormat)
}

// Drawing programs declare entities for their namespaces.
var entityDeclaration = regexp.MustCompile(`<!ENTITY\s+(\S+)\s+"([^"]*)"`)

// isSVG wants well-formed XML with every prefix declared, as a browser does.
func isSVG(data []byte) bool {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader, decoder.Entity = asASCII, map[string]string{}
	for _, declared := range entityDeclaration.FindAllSubmatch(data, 100) {
		decoder.Entity[string(declared[1])] = shorten(string(declared[2]), 200)
	}
	// The decoder leaves a prefix that nothing declares in the place of its namespace.
	namespaces, hasRoot := []string{"", "xmlns", "http://www.w3.org/XML/1998/namespace"}, false
	for {
		token, err := decoder.Token()
		if err != nil {
			return hasRoot && errors.Is(err, io.EOF)
		}
		element, isElement := token.(xml.StartElement)
		if !isElement {
			continue
		}
		for _, attribute := range element.Attr {
			if (attribute.Name.Space == "xmlns" || attribute.Name.Local == "xmlns") && !slices.Contains(namespaces, attribute.Value) {
				namespaces = append(namespaces, attribute.Value)
			}
		}
		undeclared := func(attribute xml.Attr) bool { return !slices.Contains(namespaces, attribute.Name.Space) }
		if !hasRoot && element.Name != (xml.Name{Space: "http://www.w3.org/2000/svg", Local: "svg"}) {
			return false
		} else if len(namespaces) > 100 || undeclared(xml.Attr{Name: element.Name}) || slices.ContainsFunc(element.Attr, undeclared) {
			return false
		}
		hasRoot = true
	}
}

// asASCII will do for checking the markup of a document in another encoding than UTF-8.
func asASCII(_ string, input io.Reader) (io.Reader, error) {
	data, err := io.ReadAll(input)
	return bytes.NewReader(bytes.ToValidUTF8(data, []byte("?"))), err
}
