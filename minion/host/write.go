package host

import (
	"context"
	"io"
	"sync/atomic"

	"natron/internal/atomicfile"
)

// WriteOptions says what mode and owner a written file gets. The zero value keeps those of an existing file.
type WriteOptions = atomicfile.Options

// WriteFile replaces or creates a file with the guarantees of package atomicfile. Its folder must exist.
func (h *Host) WriteFile(path string, data []byte, opts WriteOptions) error {
	return atomicfile.Write(path, data, h.batched(opts))
}

// WriteFrom is [Host.WriteFile] for a stream. An error from content leaves the file as it was.
func (h *Host) WriteFrom(path string, content io.Reader, opts WriteOptions) error {
	return atomicfile.WriteFrom(path, content, h.batched(opts))
}

// AppendFile adds all of data to a file, or none of it.
func (h *Host) AppendFile(path string, data []byte, opts WriteOptions) error {
	return atomicfile.Append(path, data, h.batched(opts))
}

// EditFile reads, changes and rewrites a file under a lock, and reports whether it wrote. A missing file reads as
// "", and is created only for some content. Change must not edit another file.
func (h *Host) EditFile(ctx context.Context, path string, opts WriteOptions, change func(old string) (string, error)) (bool, error) {
	return atomicfile.Edit(ctx, path, h.batched(opts), func(old []byte) ([]byte, error) {
		updated, err := change(string(old))
		return []byte(updated), err
	})
}

type writeBatch struct {
	atomicfile.Batch
	open atomic.Int32
}

// BatchWrites lets the job's writes share one sync, as [atomicfile.Batch] describes, until finish is called.
// Finish returns once they are all on disk.
func (h *Host) BatchWrites() (finish func() error) {
	batch := Memo[writeBatch](h.View)
	batch.open.Add(1)
	return func() error {
		batch.open.Add(-1)
		return batch.Sync()
	}
}

func (h *Host) batched(opts WriteOptions) WriteOptions {
	if batch := Memo[writeBatch](h.View); batch.open.Load() > 0 {
		opts.Batch = &batch.Batch
	}
	return opts
}
