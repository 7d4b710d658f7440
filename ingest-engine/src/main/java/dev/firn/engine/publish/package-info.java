/** Sends the lake's committed changes to Kafka, as a named consumer of the change feed. */
@NullMarked
package dev.firn.engine.publish;

import org.jspecify.annotations.NullMarked;
