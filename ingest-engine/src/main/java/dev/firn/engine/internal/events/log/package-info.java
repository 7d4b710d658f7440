/** Logs of raw records: files, standard input and Kafka. They know no format. */
@NullMarked
package dev.firn.engine.internal.events.log;

import org.jspecify.annotations.NullMarked;
