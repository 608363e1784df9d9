#pragma once

namespace waybill {

enum class TimeSlice : bool { usual, brief };

/// A thread with a brief slice gets no more of the CPU, but once woken it goes ahead of busy ones.
/// This sets the calling thread's. Linux before 6.12 takes no notice.
void set_time_slice(TimeSlice slice);

}  // namespace waybill
