#include "io/discover/order.h"

#include "base/units.h"

void order_write(const order *self, writer *to)
{
    write_u8(to, (uint8_t)self->kind);
    write_u16(to, (uint16_t)(self->patience_ns / MILLISECOND_NS));
    write_u16(to, (uint16_t)self->count);
    for (const errand *it = self->errands; it < self->errands + self->count; it++) {
        write_u16(to, (uint16_t)it->to_site);
        write_u8(to, it->from_address);
        write_u8(to, it->to_address);
        write_u8(to, it->loose);
    }
}

bool order_read(reader *from, const roster *all, int own_site, order *out)
{
    out->kind = (order_kind)read_count(from, ORDER_CLOSE);
    out->patience_ns = read_u16(from) * MILLISECOND_NS;
    out->count = read_u16(from);
    if (out->count > ERRANDS_MAX)
        return false;
    for (errand *it = out->errands; it < out->errands + out->count; it++) {
        *it = (errand){.from_site = own_site, .to_site = read_u16(from)};
        it->from_address = read_u8(from);
        it->to_address = read_u8(from);
        it->loose = read_count(from, 1);
        if (it->to_site >= all->site_count || it->to_site == own_site ||
            it->from_address >= roster_site_card(all, own_site)->address_count ||
            it->to_address >= roster_site_card(all, it->to_site)->address_count)
            return false;
    }
    return !from->failed && !from->left;
}

void report_write(const order *done, writer *to)
{
    for (const errand *it = done->errands; it < done->errands + done->count; it++) {
        write_u8(to, it->answered);
        write_u8(to, it->steady);
        write_u64(to, (uint64_t)MIN(it->rate_bps, RATE_MAX_BPS));
    }
}

bool report_read(reader *from, order *given)
{
    for (errand *it = given->errands; it < given->errands + given->count; it++) {
        it->answered = read_count(from, 1);
        it->steady = read_count(from, 1);
        it->rate_bps = (double)read_u64(from);
        from->failed |= it->rate_bps > RATE_MAX_BPS;
    }
    return !from->failed && !from->left;
}
