package grpcserver

import (
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
)

var skipRangeField = new(api.Bundle).ProtoReflect().Descriptor().Fields().ByName("skipRange").Number()

// encoded is a message that is already in wire form.
type encoded struct{ mem.Buffer }

// codec is the protobuf codec, except that it passes encoded messages through as they are.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if ready, ok := message.(encoded); ok {
		return mem.BufferSlice{ready.Buffer}, nil
	}
	return c.CodecV2.Marshal(message)
}

// encodeEntry reads a bundle from disk straight into a buffer that grpc-go returns to the pool once sent.
func encodeEntry(pkg *catalog.Package, channel string, entry catalog.Entry) (encoded, error) {
	place := &api.Bundle{PackageName: pkg.Name, ChannelName: channel, Replaces: entry.Replaces, Skips: entry.Skips}
	place.Deprecation = deprecation(pkg, "", entry.Name)
	inline := entry.Bundle.Image == ""
	if inline && entry.Repaired {
		return encodeRepaired(place, entry)
	}
	// The stored message has the bundle's own skipRange. The entry's goes last, since the last value of a field wins.
	var skipRange []byte
	if entry.SkipRange != entry.Bundle.SkipRange {
		skipRange = protowire.AppendString(protowire.AppendTag(nil, skipRangeField, protowire.BytesType), entry.SkipRange)
	}
	buffer := buffers.Get(proto.Size(place) + entry.Bundle.MessageSize(inline) + len(skipRange))
	data, err := proto.MarshalOptions{}.MarshalAppend((*buffer)[:0], place)
	if err == nil {
		data, err = entry.Bundle.AppendMessage(data, inline)
	}
	if err != nil {
		buffers.Put(buffer)
		return encoded{}, err
	}
	data = append(data, skipRange...)
	*buffer = data
	return encoded{mem.NewBuffer(buffer, &buffers)}, nil
}
