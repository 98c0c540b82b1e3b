package fbc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"catalogsync/internal/limit"
)

const readSize = 64 << 10

// Document is the text of one JSON value or YAML document of a file.
type Document struct {
	Text []byte
	// Line is where in the file it starts.
	Line   int
	IsJSON bool
	// notJSON is why a file that starts like JSON is being read as YAML.
	notJSON error
	// tooLarge is set if the document is past the limit. Text is then only its outline.
	tooLarge error
}

// IsOutline reports whether Text is only a part of the document, which was too large to keep.
func (d Document) IsOutline() bool { return d.tooLarge != nil }

// Split passes each document of a file to visit, which may keep it. It holds one document in memory at a time,
// so a whole catalog may be one file, and it goes on after one that is too large.
// As for opm, the content says whether a file is JSON or YAML, and its name does not.
func Split(file io.Reader, largest limit.Bytes, visit func(Document) error) error {
	text := bufio.NewReaderSize(asUTF8(file), readSize)
	s := splitter{largest: largest, visit: visit, line: 1}
	start, err := text.Peek(readSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return s.splitJSON(text)
	}
	return s.splitYAML(text, nil)
}

// ReadText reads a small text file whole.
func ReadText(file io.Reader, largest limit.Bytes) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), int64(largest)+1))
	if len(text) > int(largest) {
		return nil, fmt.Errorf("it is larger than %s", largest)
	}
	return text, err
}

// asUTF8 follows a byte-order mark, which is how PowerShell saves what opm prints.
func asUTF8(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

type splitter struct {
	largest limit.Bytes
	visit   func(Document) error
	line    int
}

func (s *splitter) tooLarge() error {
	return fmt.Errorf("one blob %w", limit.Exceeded("fileSize", s.largest))
}

func (s *splitter) splitJSON(text *bufio.Reader) error {
	lines := &lineCounter{from: text}
	bounded := &io.LimitedReader{R: lines}
	options := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	decoder := jsontext.NewDecoder(bounded, options...)
	lineOfUnread := func() int { return 1 + lines.count - countLines(decoder.UnreadBuffer()) }
	for count := 0; ; count++ {
		bounded.N = int64(s.largest) + 1
		value, err := decoder.ReadValue()
		if err == nil {
			s.line = lineOfUnread() - countLines(value)
			if err := s.visit(s.jsonDocument(value)); err != nil {
				return err
			}
			continue
		}
		if bounded.N == 0 && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)) {
			start := bytes.TrimLeft(decoder.UnreadBuffer(), " \t\r\n")
			s.line = 1 + lines.count - countLines(start)
			if err := s.passOverJSON(start, text, lines); err != nil {
				return err
			}
			decoder.Reset(bounded, options...)
			continue
		}
		s.line = lineOfUnread()
		syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
		switch unread := decoder.UnreadBuffer(); {
		case errors.Is(err, io.EOF):
			return nil
		case !isSyntax:
			return err
		default:
			before := unread[:min(max(syntax.ByteOffset-decoder.InputOffset(), 0), int64(len(unread)))]
			err = fmt.Errorf("line %d: the JSON is malformed: %w", s.line+countLines(before), syntax.Err)
			// YAML may start with a brace too, but it does not have two values with nothing between them.
			if count > 1 {
				return err
			}
			return s.splitYAML(bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread), text), readSize), err)
		}
	}
}

func (s *splitter) jsonDocument(value []byte) Document {
	if len(value) <= int(s.largest) {
		return Document{Text: bytes.Clone(value), Line: s.line, IsJSON: true}
	}
	document := Document{Text: value, Line: s.line, IsJSON: true}.outline()
	document.tooLarge = s.tooLarge()
	return document
}

// passOverJSON reads the rest of an object that is too large, of which start has been read, and visits its outline.
func (s *splitter) passOverJSON(start []byte, rest *bufio.Reader, lines *lineCounter) error {
	endless := fmt.Errorf("line %d: %w", s.line, s.tooLarge())
	if !bytes.HasPrefix(start, []byte("{")) {
		return endless
	}
	var outline jsonOutline
	outline.take(start)
	for !outline.isClosed {
		part, err := rest.Peek(max(rest.Buffered(), 1))
		if errors.Is(err, io.EOF) {
			return endless
		} else if err != nil {
			return err
		}
		taken := outline.take(part)
		lines.count += countLines(part[:taken])
		_, _ = rest.Discard(taken) // These bytes are in the buffer.
	}
	return s.visit(Document{Text: outline.text, Line: s.line, IsJSON: true, tooLarge: s.tooLarge()})
}

// splitYAML starts a document at each line that begins with three dashes, which YAML allows nowhere else.
func (s *splitter) splitYAML(text *bufio.Reader, notJSON error) error {
	var document []byte
	var tooLarge error
	lines := 0
	flush := func() error {
		if len(document) == 0 && tooLarge == nil {
			return nil
		}
		found := Document{Text: bytes.Clone(document), Line: s.line, notJSON: notJSON, tooLarge: tooLarge}
		s.line += lines
		document, lines, notJSON, tooLarge = document[:0], 0, nil, nil
		return s.visit(found)
	}
	for atLineStart := true; ; {
		part, err := text.ReadSlice('\n')
		if rest, dashes := bytes.CutPrefix(part, []byte("---")); atLineStart && dashes && (len(rest) == 0 || rest[0] <= ' ') {
			if err := flush(); err != nil {
				return err
			}
		}
		if tooLarge == nil && len(document)+len(part) > int(s.largest) {
			document, tooLarge = appendYAMLOutline(nil, document), s.tooLarge()
		}
		if tooLarge == nil {
			document = append(document, part...)
		} else if atLineStart {
			document = appendYAMLOutline(document, part)
		}
		lines += countLines(part)
		atLineStart = err == nil
		if errors.Is(err, io.EOF) {
			return flush()
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

type lineCounter struct {
	from  io.Reader
	count int
}

func (c *lineCounter) Read(data []byte) (int, error) {
	n, err := c.from.Read(data)
	c.count += countLines(data[:n])
	return n, err
}
