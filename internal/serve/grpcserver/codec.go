package grpcserver

import (
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
)

// encoded is a message that is already in wire form.
type encoded struct{ mem.Buffer }

// codec is the protobuf codec, but for letting encoded messages through as they are.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if ready, ok := message.(encoded); ok {
		return mem.BufferSlice{ready.Buffer}, nil
	}
	return c.CodecV2.Marshal(message)
}

// encodeEntry reads a bundle from disk straight into a buffer that grpc-go returns to the pool once sent.
func encodeEntry(pkg, channel string, entry catalog.Entry) (encoded, error) {
	place := &api.Bundle{PackageName: pkg, ChannelName: channel, Replaces: entry.Replaces, Skips: entry.Skips}
	inline := entry.Bundle.Image == ""
	buffer := buffers.Get(proto.Size(place) + entry.Bundle.MessageSize(inline))
	data, err := proto.MarshalOptions{}.MarshalAppend((*buffer)[:0], place)
	if err == nil {
		data, err = entry.Bundle.AppendMessage(data, inline)
	}
	if err != nil {
		buffers.Put(buffer)
		return encoded{}, err
	}
	*buffer = data
	return encoded{mem.NewBuffer(buffer, &buffers)}, nil
}
