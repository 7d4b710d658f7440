/** Decides what each table needs: to be streamed, copied or parked, and with which schema. */
@NullMarked
package dev.firn.engine.plan;

import org.jspecify.annotations.NullMarked;
