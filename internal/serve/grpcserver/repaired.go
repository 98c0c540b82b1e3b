package grpcserver

import (
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
	"catalogsync/internal/bundleformat"
)

// decodeEntry returns an entry's bundle with its manifests. If its edges were repaired, so are those of an inline CSV.
func decodeEntry(entry catalog.Entry) (*api.Bundle, error) {
	bundle := new(api.Bundle)
	data, err := entry.Bundle.AppendMessage(make([]byte, 0, entry.Bundle.MessageSize(true)), true)
	if err == nil {
		err = proto.Unmarshal(data, bundle)
	}
	if err != nil || !entry.Repaired || entry.Bundle.Image != "" || len(bundle.Object) == 0 {
		return bundle, err
	}
	csv, err := bundleformat.WithEdges([]byte(bundle.CsvJson), bundleformat.Edges{Replaces: entry.Replaces, Skips: entry.Skips}, &entry.SkipRange)
	bundle.CsvJson = string(csv)
	bundle.Object[0] = bundle.CsvJson
	return bundle, err
}

// encodeRepaired is the slow form of encodeEntry, for a CSV that cannot go from the store straight into the message.
func encodeRepaired(place *api.Bundle, entry catalog.Entry) (encoded, error) {
	bundle, err := decodeEntry(entry)
	if err != nil {
		return encoded{}, err
	}
	proto.Merge(bundle, place)
	bundle.SkipRange = entry.SkipRange
	data, err := proto.Marshal(bundle)
	return encoded{mem.SliceBuffer(data)}, err
}
