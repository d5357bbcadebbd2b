package azure

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/objectstore"
)

// ListRevisions asks for less if the account refuses a kind that it cannot have, as one with a hierarchical namespace may.
func (b *backend) ListRevisions(ctx context.Context, bucket, prefix string, visit func(objectstore.Revision)) (err error) {
	visitOld := func(item *container.BlobItem) bool {
		r := objectstore.Revision{Info: infoOf(item), ID: value(item.Snapshot), IsSnapshot: value(item.Snapshot) != "", IsSoftDeleted: value(item.Deleted)}
		if !r.IsSnapshot && !value(item.IsCurrentVersion) {
			r.ID = value(item.VersionID)
		}
		if r.ID != "" || r.IsSoftDeleted {
			visit(r)
		}
		return true
	}
	for _, kinds := range []container.ListBlobsInclude{{Versions: true, Snapshots: true, Deleted: true}, {Snapshots: true, Deleted: true}, {Deleted: true}} {
		err = b.list(ctx, &objectstore.Listing{Bucket: bucket, Prefix: prefix}, kinds, visitOld)
		response, refused := errors.AsType[*azcore.ResponseError](err)
		if !refused || response.StatusCode != http.StatusBadRequest && response.StatusCode != http.StatusConflict {
			break
		}
	}
	return explain(err)
}

func (b *backend) revision(bucket string, r objectstore.Revision) (*blockblob.Client, error) {
	if r.IsSnapshot {
		return b.blob(bucket, r.Key).WithSnapshot(r.ID)
	}
	return b.blob(bucket, r.Key).WithVersionID(r.ID)
}

func (b *backend) GetRevision(ctx context.Context, bucket string, r objectstore.Revision) (io.ReadCloser, error) {
	old, err := b.revision(bucket, r)
	if err != nil {
		return nil, err
	}
	response, err := old.DownloadStream(ctx, nil)
	return response.Body, explain(err)
}

func (b *backend) DeleteRevision(ctx context.Context, bucket string, r objectstore.Revision) error {
	old, err := b.revision(bucket, r)
	if err == nil {
		_, err = old.Delete(ctx, nil)
	}
	return explain(err)
}
