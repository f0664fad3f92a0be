package app

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/backend/queue"
	"sless/internal/backend/queue/natsqueue"
	"sless/internal/cluster/natsclient"
)

// queueRetention returns how long the queue keeps what has ended.
func (r Retention) queueRetention() queue.Retention {
	return queue.Retention{Results: r.KeepResults, DeadLetters: r.KeepDeadLetters}
}

// Queue names the NATS of a cluster.
type Queue struct {
	// QueueURL is empty for an installation without a queue.
	QueueURL string
	// QueueSecret is in the operator's namespace.
	QueueSecret   string
	QueueReplicas int
}

// ownQueueSecret is made by the operator and read by the chart's NATS, so that no rendered manifest holds a credential.
const ownQueueSecret = "sless-queue"

// remoteQueue does not wait for NATS: functions are served while it is down. It returns nil if none is named.
func (o operator) remoteQueue(ctx context.Context, keep Retention) (queue.Queue, error) {
	if o.QueueURL == "" {
		slog.Warn("async calls, events and schedules are refused, since --queue names no NATS")
		return nil, nil
	} else if o.QueueReplicas < 1 || o.QueueReplicas > 5 {
		return nil, fmt.Errorf("--queue-replicas is %d, but must be from 1 to 5", o.QueueReplicas)
	}
	var secret corev1.Secret
	secretKey := client.ObjectKey{Namespace: o.Namespace, Name: o.QueueSecret}
	if o.QueueSecret == ownQueueSecret {
		// NATS reads the token as a value of its configuration, where one that begins with a digit is a number.
		token, err := o.cluster.OwnSecret(ctx, ownQueueSecret, "token", []byte("queue"+rand.Text()))
		if err != nil {
			return nil, err
		}
		secret.Data = map[string][]byte{"token": token}
	} else if o.QueueSecret != "" {
		if err := o.cluster.Get(ctx, secretKey, &secret); err != nil {
			return nil, fmt.Errorf("--queue-secret: %w: make it in the namespace %s", err, o.Namespace)
		}
	}
	server, err := natsclient.New(o.QueueURL, func() map[string][]byte {
		var renewed corev1.Secret
		if o.QueueSecret == "" || o.cluster.Cache.Get(context.WithoutCancel(ctx), secretKey, &renewed) != nil {
			return secret.Data
		}
		return renewed.Data
	})
	if err != nil {
		return nil, fmt.Errorf("--queue: %w", err)
	}
	return natsqueue.New(natsqueue.Config{Connect: server.Connect, Replicas: o.QueueReplicas, Retention: keep.queueRetention()}), nil
}
