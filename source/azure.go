package source

import "github.com/radaroutputrestructure/radar-output-restructure/internal/azure"

// AzureOptions say how to reach an Azure storage account.
type AzureOptions = azure.Options

// Azure reads a container, and makes no request until it is used. It is a [TailLister] and an [EndReader].
// With endFromMetadata, a file's last offset is its metadata "endOffset".
func Azure(options AzureOptions, container string, endFromMetadata bool) (Source, error) {
	client, err := azure.New(options)
	if err != nil {
		return nil, err
	}
	return newBucket(client, container, endFromMetadata)
}
