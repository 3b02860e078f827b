// Makes one call with the client generated from Pyroscope's API, as Grafana and profilecli do:
// call URL TOKEN proto|json METHOD REQUEST. The request and the printed answer are JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/capabilities/v1/capabilitiesv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/settings/v1/settingsv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func caller[In, Out any](
	method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error),
) func(token, body string) {
	return func(token, body string) {
		request := connect.NewRequest(new(In))
		request.Header().Set("Authorization", "Bearer "+token)
		if err := protojson.Unmarshal([]byte(body), any(request.Msg).(proto.Message)); err != nil {
			log.Fatal(err)
		}
		response, err := method(context.Background(), request)
		if err != nil {
			fmt.Printf(`{"error": %q}`, connect.CodeOf(err))
			return
		}
		fmt.Print(protojson.Format(any(response.Msg).(proto.Message)))
	}
}

func main() {
	url, token, codec, method, body := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	options := []connect.ClientOption{connect.WithSendGzip()}
	if codec == "json" {
		options = append(options, connect.WithProtoJSON())
	}
	querier := querierv1connect.NewQuerierServiceClient(http.DefaultClient, url, options...)
	pusher := pushv1connect.NewPusherServiceClient(http.DefaultClient, url, options...)
	settings := settingsv1connect.NewSettingsServiceClient(http.DefaultClient, url, options...)
	flags := capabilitiesv1connect.NewFeatureFlagsServiceClient(http.DefaultClient, url, options...)
	map[string]func(token, body string){
		"Push":                   caller(pusher.Push),
		"ProfileTypes":           caller(querier.ProfileTypes),
		"LabelNames":             caller(querier.LabelNames),
		"LabelValues":            caller(querier.LabelValues),
		"Series":                 caller(querier.Series),
		"SelectMergeStacktraces": caller(querier.SelectMergeStacktraces),
		"SelectMergeSpanProfile": caller(querier.SelectMergeSpanProfile),
		"SelectMergeProfile":     caller(querier.SelectMergeProfile),
		"SelectSeries":           caller(querier.SelectSeries),
		"SelectHeatmap":          caller(querier.SelectHeatmap),
		"Diff":                   caller(querier.Diff),
		"GetProfileStats":        caller(querier.GetProfileStats),
		"AnalyzeQuery":           caller(querier.AnalyzeQuery),
		"Get":                    caller(settings.Get),
		"Set":                    caller(settings.Set),
		"Delete":                 caller(settings.Delete),
		"GetFeatureFlags":        caller(flags.GetFeatureFlags),
	}[method](token, body)
}
