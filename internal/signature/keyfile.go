package signature

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"catalogsync/internal/limit"
)

const maxFileSize limit.Bytes = 256 << 10

// ReadFile returns the content of a key file or a trusted root, unparsed. Its errors leave the file's name to the caller.
func ReadFile(path string) ([]byte, error) {
	data, err := readRegularFile(path)
	if failed, isPathError := errors.AsType[*fs.PathError](err); isPathError {
		return nil, failed.Err
	}
	return data, err
}

func readRegularFile(path string) ([]byte, error) {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file; name the file itself, such as cosign.pub or trusted_root.json")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if len(data) > int(maxFileSize) {
		return nil, fmt.Errorf("it is larger than %s, so it is no key file and no trusted root", maxFileSize)
	}
	return data, err
}

func readKeysIn(file string) ([]key, error) {
	data, err := ReadFile(file)
	if err != nil {
		return nil, err
	}
	keys, err := parseKeyFile(data)
	for i := range keys {
		keys[i].KeyFile = filepath.Base(file)
	}
	return keys, err
}

// parseKeyFile fails unless every block is a usable public key. Its errors never quote a key.
func parseKeyFile(data []byte) ([]key, error) {
	text, err := plainText(data)
	if err != nil {
		return nil, err
	}
	var keys []key
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := parseBlock(block)
		if err != nil {
			return nil, err
		}
		keys = append(keys, parsed)
	}
	// The decoder passes over a block that it cannot read, which would drop a key in silence.
	switch blocks := max(bytes.Count(text, []byte("-----BEGIN")), bytes.Count(text, []byte("-----END"))); {
	case blocks > len(keys):
		return nil, errors.New("a PEM block in it is cut off or garbled; each BEGIN and END needs a line of its own")
	case len(keys) == 0:
		return nil, errors.New("it holds no public key in PEM form; use the cosign.pub that `cosign generate-key-pair` or `cosign public-key` writes, " +
			"or withdraw the key by taking its file off the list")
	}
	return keys, nil
}

// plainText undoes what editors and shells do to a file: UTF-16, byte-order marks, indentation and CRLF.
func plainText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	var text []byte
	for line := range bytes.Lines(data) {
		text = append(append(text, bytes.Trim(line, " \t\r\n\uFEFF")...), '\n')
	}
	return text, err
}

func parseBlock(block *pem.Block) (key, error) {
	switch {
	case strings.Contains(block.Type, "PRIVATE"):
		return key{}, errors.New("it holds a private key, which must stay with the signer; name the public one, which `cosign public-key` prints")
	case block.Type == string(cryptoutils.CertificatePEMType):
		return key{}, errors.New("it holds a certificate; name a file with only its public key, which `openssl x509 -pubkey -noout` prints")
	}
	public, err := cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(block))
	if err != nil {
		return key{}, fmt.Errorf("its block %.40q is not a public key that cosign uses", block.Type)
	}
	return newKey(public)
}
