/** PostgreSQL as a source: its catalog, its publication and slot, {@code COPY} and pgoutput. */
@NullMarked
package dev.firn.engine.internal.postgres;

import org.jspecify.annotations.NullMarked;
