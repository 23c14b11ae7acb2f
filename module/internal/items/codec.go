package items

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectgzip"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/proto"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/job"
)

// Limits has a server hold each method's messages to a size, before and after
// decompression, to the limit on items, and to the request's share of the budget.
func Limits(sizeOf func(procedure string) int, json connect.Codec) connecthttp.Option {
	return connecthttp.WithConditionalOptions(func(spec connect.Spec) []connecthttp.Option {
		limit := sizeOf(spec.Procedure)
		return []connecthttp.Option{
			connecthttp.WithReadMaxBytes(limit),
			connecthttp.WithCompressors(deferredDecompression{connectgzip.New()}),
			connecthttp.WithCodecs(codec{connectproto.NewBinaryCodec(), limit}, codec{json, limit}),
		}
	})
}

// deferredDecompression leaves decompression to the codec, since Connect does not tell a compressor whose request it works for.
type deferredDecompression struct{ connect.Compressor }

func (deferredDecompression) Decompress(src io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(src), nil
}

// gzipMagic can begin neither JSON nor a protobuf message.
const gzipMagic = "\x1f\x8b"

type codec struct {
	connect.Codec
	limit int
}

func (c codec) UnmarshalRead(ctx context.Context, src io.Reader, into any) error {
	buffer, err := c.unpack(ctx, src)
	if err != nil {
		return err
	}
	var found messageCounts
	if c.Name() == connect.CodecNameJSON {
		found.items = countJSON(buffer.Bytes())
	} else if message, ok := into.(proto.Message); ok {
		found.take(buffer.Bytes(), message.ProtoReflect().Descriptor())
	}
	if err := check(ctx, found.items); err != nil {
		return err
	}
	if found.unknown != nil { // it would not be obeyed, and another node may know it
		return job.Errorf(job.ErrUnavailable, "the request's %s has a field that this node does not know; upgrade the node", found.unknown.Name())
	}
	return c.Codec.UnmarshalRead(ctx, buffer, into)
}

func (c codec) unpack(ctx context.Context, src io.Reader) (*bytes.Buffer, error) {
	buffer, buffered := src.(*bytes.Buffer)
	if !buffered {
		buffer = new(bytes.Buffer)
		if _, err := buffer.ReadFrom(src); err != nil {
			return nil, err
		}
	}
	if !bytes.HasPrefix(buffer.Bytes(), []byte(gzipMagic)) {
		return buffer, nil
	}
	unzipped, err := gzip.NewReader(buffer)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(budget.Counted(ctx, http.MaxBytesReader(nil, unzipped, int64(c.limit))))
	return bytes.NewBuffer(text), err
}
