/**
 * Events from Kafka or files as a source: a log of records, a format, and the shapes learned from
 * them.
 */
@NullMarked
package dev.firn.engine.internal.events;

import org.jspecify.annotations.NullMarked;
